"""Giving a photo that has no mask an object whose mask is known."""

from pathlib import Path

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmwxsod.datasets.loading import Results, load_image, load_mask
from mmwxsod.images import resize_image
from mmwxsod.utils.folders import pair_by_stem
from mmwxsod.utils.mask_folders import survey_masks


@TRANSFORMS.register_module()
class PasteHazyObject(BaseTransform):
    """Pastes an object from a saliency dataset, faded into the light behind it, and adds it to the mask.

    Most photos of real fog are empty, from which a model would learn that fog holds nothing.

    Args:
        data_root: The dataset that the objects come from.
        data_prefix: Its two folders, as `dict(img_path=..., seg_map_path=...)`.
        prob: The share of images that get an object.
        size: The range of the object's longer side, as a share of the image's shorter one.
        transmission: The range of how much of the object shows through the fog.
    """

    def __init__(
        self,
        data_root: str,
        data_prefix: dict[str, str],
        prob: float = 0.5,
        size: tuple[float, float] = (0.08, 0.35),
        transmission: tuple[float, float] = (0.25, 0.9),
    ) -> None:
        images, masks = (Path(data_root, data_prefix[key]) for key in ("img_path", "seg_map_path"))
        self.pairs, self.ignore_255 = pair_by_stem(images, masks), survey_masks(masks)
        self.prob, self.size, self.transmission = prob, size, transmission

    def transform(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        image_path, mask_path = self.pairs[np.random.randint(len(self.pairs))]
        source = load_mask(
            load_image({"img_path": image_path, "seg_map_path": mask_path, "ignore_255": self.ignore_255})
        )
        foreground = (source["gt_seg_map"] == 1).view(np.uint8)
        left, top, width, height = cv2.boundingRect(foreground)
        if not width:
            return results
        image, mask = results["img"].copy(), results["gt_seg_map"].copy()
        scale = np.random.uniform(*self.size) * min(mask.shape) / max(height, width)
        size = max(round(height * scale), 1), max(round(width * scale), 1)
        box = np.s_[top : top + height, left : left + width]
        pixels = resize_image(source["img"][box], size).astype(np.float32)
        alpha = resize_image(foreground[box] * 255, size)[..., None] / 255

        y, x = np.random.randint(0, np.subtract(mask.shape, size) + 1)
        window = np.s_[y : y + size[0], x : x + size[1]]
        air = image[window].mean((0, 1))
        # Under a dull sky an object has little colour, and is no brighter than the fog around it.
        lit = (pixels + np.random.rand() * (pixels.mean(2, keepdims=True) - pixels)) * air / 255
        hazy = air + np.random.uniform(*self.transmission) * (lit - air)
        image[window] = np.rint(image[window] + alpha * (hazy - image[window]))
        mask[window][alpha[..., 0] > 0.5] = 1
        return {**results, "img": image, "gt_seg_map": mask}
