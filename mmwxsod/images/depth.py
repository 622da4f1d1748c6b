"""Bringing deeper values to 8 bits."""

import cv2
import numpy as np

UNIT_LIMIT = 1.5  # Floats below it are taken to run from 0 to 1, which resampling overshoots a little.


def to_levels(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities in 0..1 as the 8-bit map that is saved and scored."""
    return cv2.convertScaleAbs(probabilities, alpha=255)


def to_eight_bit(values: np.ndarray) -> np.ndarray:
    """A file's values as uint8: floats in 0..1 or 0..255, or integers that use 8 or 16 of their bits."""
    low, top = float(values.min()), float(values.max())
    if not np.isfinite([low, top]).all():
        raise ValueError("it holds NaN or infinite values")
    if values.dtype.kind == "f":
        # Resampling undershoots 0 too, by less than a quarter of the range.
        if low < -0.25 * (255 if top > 128 else 1):
            raise ValueError(f"its values run from {low:.3g} to {top:.3g}, as logits do. Save their sigmoid, in 0..1")
        scale = 255.0 if top < UNIT_LIMIT else 1
    elif top <= 255:
        scale = 1
    else:  # 8 bits become 16 by a factor of 257, or by a shift.
        scale = 1 / 257 if (values % 256).any() else 1 / 256
    levels = np.multiply(values, scale, dtype=np.float32)
    return np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)
