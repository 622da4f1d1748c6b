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
    """Resizes the image with anti-aliasing, as WFANet's authors do, and the mask by nearest neighbour.

    Args:
        size: The new (H, W).
    """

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
    """Cuts a random margin off the borders.

    Args:
        max_share: The most that is cut, as a share of the height and of the width.
    """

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
    """Turns the image by a random angle, and fills the corners by reflection.

    Args:
        degrees: The largest angle, either way.
        prob: The share of images that are turned.
    """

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
    """Turns the image by 0, 90, 180 or 270 degrees: the only augmentation in the authors' release."""

    def transform(self, results: Results) -> Results:
        turns = np.random.randint(4)
        return moved(results, lambda array: np.ascontiguousarray(np.rot90(array, turns)))


@TRANSFORMS.register_module()
class RandomBackgroundCrop(BaseTransform):
    """Crops some images to a part that holds no object.

    Every photo of a saliency dataset has an object, so a model would otherwise find one in any sea or sky.

    Args:
        prob: The share of images for which such a part is sought.
        min_share: The least that the part spans of each side. The most is twice that.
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
