"""Writing arrays as image files."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, write_bytes


def encode_image(array: np.ndarray, suffix: str) -> bytes:
    """Grey, RGB or RGBA as the bytes of a file. JPEG has quality 95."""
    if array.ndim == 3:
        array = cv2.cvtColor(array, cv2.COLOR_RGB2BGR if array.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    with suppress(cv2.error):  # OpenCV raises for some failures and returns False for others.
        encoded, data = cv2.imencode(suffix, array)
        if encoded:
            return data.tobytes()
    raise MMWXSODError(f"An image of {array.shape[1]}x{array.shape[0]} cannot be saved as {suffix!r}.")


def write_image(path: PathLike, array: np.ndarray) -> None:
    """Write grey, RGB or RGBA atomically, in the format that the suffix names."""
    write_bytes(path, encode_image(array, Path(path).suffix))
