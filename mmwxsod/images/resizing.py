"""Resizing without aliasing."""

import cv2
import numpy as np


def resize_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (H, W) as scikit-image does for the authors: a Gaussian against aliasing, then bilinear."""
    # A box filter first takes a huge photo down to four times the size, so the Gaussian stays short.
    near = tuple(min(old, 4 * new) for old, new in zip(image.shape, size, strict=False))
    sigmas = []
    for old, mid, new in zip(image.shape, near, size, strict=False):
        sigma = max(old / new - 1, 0) / 2 * mid / old
        sigmas.append(sigma if sigma > 0.25 else 0.01)  # A narrower one changes no 8-bit value.
    if near != image.shape[:2]:
        image = cv2.resize(image, near[::-1], interpolation=cv2.INTER_AREA)
    if max(sigmas) > 0.25:
        image = cv2.GaussianBlur(image, (0, 0), sigmaX=sigmas[1], sigmaY=sigmas[0])
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)
