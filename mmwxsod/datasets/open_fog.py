"""A background label for foggy photos that have no mask."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmwxsod.datasets.loading import Results
from mmwxsod.structures import IGNORE_INDEX


@TRANSFORMS.register_module()
class MarkOpenFog(BaseTransform):
    """Labels as background each featureless region that reaches the border. What stands in the fog stays unlabelled.

    Featureless is a slope under `max_slope` grey levels a pixel, within `reach` pixels, so it goes after the resizing.
    """

    def __init__(self, max_slope: float = 1.0, reach: int = 5) -> None:
        self.max_slope, self.reach = max_slope, reach

    def transform(self, results: Results) -> Results:
        grey = cv2.GaussianBlur(cv2.cvtColor(results["img"], cv2.COLOR_BGR2GRAY).astype(np.float32), (0, 0), 2)
        slope = np.hypot(*(cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)))
        flat = cv2.erode((slope < self.max_slope).view(np.uint8), np.ones((2 * self.reach + 1,) * 2, np.uint8))
        _, regions = cv2.connectedComponents(np.pad(flat, 1, constant_values=1))  # The frame joins those that reach it.
        mask = results["gt_seg_map"].copy()
        mask[(regions[1:-1, 1:-1] == regions[0, 0]) & (mask == IGNORE_INDEX)] = 0
        return {**results, "gt_seg_map": mask}
