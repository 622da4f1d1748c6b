"""What a mask's values mean. Training, scoring and the audit all ask here.

A mask holds either greys, with the foreground above 128, or labels: 0, 1 and perhaps 255 for "no label".
"""

import cv2
import numpy as np

MASK_THRESHOLD = 128  # As in PySODMetrics
IGNORE_INDEX = 255  # mmseg's and VOC's value for a pixel with no label
_CLASSES = 32  # Higher values are taken for greys.


def labels_of(mask: np.ndarray, ignore_255: bool = False) -> np.ndarray:
    """A uint8 mask as 0, 1 and IGNORE_INDEX.

    `ignore_255` settles a mask that could be either greys or labels, such as one of only 0 and 255, as labels.
    """
    # Most masks have no 1, and need no further look.
    if (ignore_255 or 1 in mask) and could_be_labels(mask) and (ignore_255 or mask.max() == 1 or has_unlabelled(mask)):
        return mask
    return (mask > MASK_THRESHOLD).view(np.uint8)


def foreground_of(mask: np.ndarray) -> np.ndarray:
    """A uint8 mask as 1 on the object, and 0 elsewhere."""
    return (labels_of(mask) == 1).view(np.uint8)


def could_be_labels(mask: np.ndarray) -> bool:
    return bool((mask + np.uint8(1)).max() <= 2)  # 255 wraps to 0.


def has_unlabelled(mask: np.ndarray) -> bool:
    """Whether a mask is plainly labels, with a 255 among them. The stray ones that an editor leaves are not enough."""
    return could_be_labels(mask) and _has_region(mask, 1, 1)


def has_classes(mask: np.ndarray) -> bool:
    """Whether a mask seems to number several classes, with 255 for "no label"."""
    return not cv2.inRange(mask, np.array(_CLASSES + 1), np.array(254)).any() and _has_region(mask, 2, _CLASSES)


def border_of(array: np.ndarray) -> np.ndarray:
    """The outermost pixels of an (H, W) array."""
    return np.concatenate([array[0], array[-1], array[1:-1, 0], array[1:-1, -1]])


def looks_inverted(labels: np.ndarray) -> bool:
    """Whether the foreground fills most of the border, and more of it than of the whole, as a background would."""
    foreground = labels == 1
    return bool(border_of(foreground).mean() > max(0.75, foreground.mean()))


def _has_region(mask: np.ndarray, low: int, high: int) -> bool:
    """Whether, beside some 0 and some 255, a 3x3 square has only values from `low` to `high`."""
    inside = cv2.inRange(mask, np.array(low), np.array(high))
    if mask.min() > 0 or mask.max() < IGNORE_INDEX:
        return False
    return bool(cv2.erode(inside, np.ones((3, 3), np.uint8), borderValue=(0,)).any())
