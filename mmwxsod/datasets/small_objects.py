"""More small objects. They are 4% of DUTS-TR and 30% of WXSOD, and a model that seldom sees one marks too much."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmwxsod.datasets.loading import Results
from mmwxsod.datasets.transforms import moved


@TRANSFORMS.register_module()
class RandomSkipLargeObject(BaseTransform):
    """Skips images with large objects at random. The dataset draws another image in place of a skipped one.

    Args:
        share: An image whose objects cover more than this is kept with probability `share` / their cover.
    """

    def __init__(self, share: float = 0.1) -> None:
        self.share = share

    def transform(self, results: Results) -> Results | None:
        return results if np.random.rand() * (results["gt_seg_map"] == 1).mean() < self.share else None


@TRANSFORMS.register_module()
class RandomShrinkObject(BaseTransform):
    """Shrinks the objects' box, and stretches the scene around it. Unlike zooming out, that needs no padding.

    Args:
        prob: The share of images that are changed.
        scale: The range of the box's new size, relative to its old one.
        max_stretch: The most that the scene is stretched.
    """

    def __init__(self, prob: float = 0.5, scale: tuple[float, float] = (0.5, 1.0), max_stretch: float = 2.5) -> None:
        self.prob, self.scale, self.max_stretch = prob, scale, max_stretch

    def transform(self, results: Results) -> Results:
        mask = results["gt_seg_map"]
        left, top, width, height = cv2.boundingRect((mask == 1).view(np.uint8))
        if np.random.rand() >= self.prob or not width:
            return results
        spans = (left, width, mask.shape[1]), (top, height, mask.shape[0])
        least = max(1 - (self.max_stretch - 1) * (side - length) / length for _, length, side in spans)
        scale = max(np.random.uniform(*self.scale), least)
        x, y = np.meshgrid(*(_sources(*span, scale) for span in spans))
        return moved(
            results,
            lambda image: cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
            lambda mask: cv2.remap(mask, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE),
        )


def _sources(start: int, length: int, side: int, scale: float) -> np.ndarray:
    """Where each pixel of one axis comes from. Both margins stretch alike, so an object at the border stays there."""
    new_start = start * (side - scale * length) / max(side - length, 1)
    new, old = [0, new_start, new_start + scale * length, side], [0, start, start + length, side]
    return (np.interp(np.arange(side) + 0.5, new, old) - 0.5).astype(np.float32)
