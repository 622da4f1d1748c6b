"""Reading a coarse map over a part of its photo."""

import cv2
import numpy as np

Box = tuple[int, int, int, int]  # (left, top, right, bottom), in the photo's pixels

CELLS = 384  # along a side of the shipped networks' maps. Distances in cells mean the same at any size of photo.


def within(box: Box) -> tuple[slice, slice]:
    """The index of a box in its photo."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def resample(coarse: np.ndarray, size: tuple[int, ...], box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """The part `box` of a map that covers a photo of `size` (H, W), interpolated bilinearly to `shape` (H, W)."""
    across, down = coarse.shape[1] / size[1], coarse.shape[0] / size[0]
    step_x, step_y = (box[2] - box[0]) / shape[1], (box[3] - box[1]) / shape[0]
    # The halves turn pixels' centres into their corners, and back.
    rows = [
        [step_x * across, 0, (box[0] + step_x / 2) * across - 0.5],
        [0, step_y * down, (box[1] + step_y / 2) * down - 0.5],
    ]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(coarse, np.array(rows), (shape[1], shape[0]), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def scale_box(box: Box, shape: tuple[int, ...], size: tuple[int, ...]) -> Box:
    """A box in a map of `shape` (H, W), as the least box that holds it in a photo of `size`."""
    left, top, right, bottom = map(int, box)
    return (
        left * size[1] // shape[1],
        top * size[0] // shape[0],
        -(-right * size[1] // shape[1]),
        -(-bottom * size[0] // shape[0]),
    )


def box_around(found: np.ndarray, margin: int = 0) -> Box | None:
    """The box of all that is true in a map, with a margin as far as the map goes. None if nothing is."""
    left, top, width, height = cv2.boundingRect(found.view(np.uint8))
    right, bottom = min(left + width + margin, found.shape[1]), min(top + height + margin, found.shape[0])
    return (max(left - margin, 0), max(top - margin, 0), right, bottom) if width else None
