"""Checking one image against its mask."""

from pathlib import Path

import numpy as np

from mmwxsod.errors import MMWXSODError


def check_sizes(image: np.ndarray, mask: np.ndarray, image_path: Path, mask_path: Path) -> None:
    if image.shape[:2] != mask.shape:
        raise MMWXSODError(
            f"{image_path} is {image.shape[1]}x{image.shape[0]}, but {mask_path} is {mask.shape[1]}x{mask.shape[0]}."
        )
