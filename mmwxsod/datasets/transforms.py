"""Resizing and augmentation. Each moves the image and its mask alike, and none invents an unlabelled border."""

from collections.abc import Callable

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmwxsod.datasets.loading import Results
from mmwxsod.images import resize_image


def moved(
    results: Results,
    move: Callable[[np.ndarray], np.ndarray],
    move_mask: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Results:
    image = move(results["img"])
    masks = {key: (move_mask or move)(results[key]) for key in results.get("seg_fields", ())}
    return {**results, **masks, "img": image, "img_shape": image.shape[:2]}


@TRANSFORMS.register_module()
class SaliencyResize(BaseTransform):
    """Resize to `size`, (H, W), with anti-aliasing."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = (size[0], size[1])

    def transform(self, results: Results) -> Results:
        return moved(
            results,
            lambda image: resize_image(image, self.size),
            lambda mask: cv2.resize(mask, self.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT),
        )


@TRANSFORMS.register_module()
class RandomBoundaryClip(BaseTransform):
    """Cut up to `max_share` of the height and of the width off the borders."""

    def __init__(self, max_share: float = 0.1) -> None:
        self.max_share = max_share

    def transform(self, results: Results) -> Results:
        size = np.array(results["img"].shape[:2])
        cut = (size * np.random.uniform(0, self.max_share, 2)).astype(int)
        start = np.random.randint(0, cut + 1)
        end = start + size - cut
        return moved(results, lambda array: array[start[0] : end[0], start[1] : end[1]])


@TRANSFORMS.register_module()
class RandomRotation(BaseTransform):
    """With probability `prob`, turn by up to `degrees`. The corners are filled by reflection."""

    def __init__(self, degrees: float = 15, prob: float = 0.2) -> None:
        self.degrees, self.prob = degrees, prob

    def transform(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        height, width = results["img"].shape[:2]
        angle = np.random.uniform(-self.degrees, self.degrees)
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)

        def turn(array: np.ndarray, flags: int = cv2.INTER_LINEAR) -> np.ndarray:
            return cv2.warpAffine(array, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)

        return moved(results, turn, lambda mask: turn(mask, cv2.INTER_NEAREST))


@TRANSFORMS.register_module()
class RandomQuarterTurn(BaseTransform):
    """Turn by 0, 90, 180 or 270 degrees: the only augmentation in the authors' release."""

    def transform(self, results: Results) -> Results:
        turns = np.random.randint(4)
        return moved(results, lambda array: np.ascontiguousarray(np.rot90(array, turns)))


@TRANSFORMS.register_module()
class RandomBackgroundCrop(BaseTransform):
    """With probability `prob`, keep only a part that has no object, if one spans `min_share` of both sides.

    Every photo of a saliency dataset has an object, so a model would otherwise find one in any sea or sky.
    """

    def __init__(self, prob: float = 0.1, min_share: float = 0.3) -> None:
        self.prob, self.min_share = prob, min_share

    def transform(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        mask = results["gt_seg_map"]
        size = np.array(mask.shape)
        for _ in range(20):
            crop = np.ceil(size * np.random.uniform(self.min_share, 2 * self.min_share, 2)).astype(int).clip(max=size)
            top, left = np.random.randint(0, size - crop + 1)
            window = np.s_[top : top + crop[0], left : left + crop[1]]
            if not mask[window].any():
                return moved(results, lambda array, window=window: array[window])  # type: ignore[misc]
        return results
