"""An uploaded photo: decoding it, shrinking it, adding weather and drawing its results."""

import tempfile
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.predictor import Prediction, Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_alpha, read_image, resize_image

PREVIEW_SIDE = 960  # twice a panel's width, for dense screens


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo in memory, at its own size or shrunk."""

    name: str
    size: tuple[int, int]  # (H, W) as uploaded
    pixels: np.ndarray  # RGB uint8
    alpha: np.ndarray | None  # its own transparency, at the size of `pixels`

    def in_weather(self, weather: str, severity: float) -> "Photo":
        if weather == "clean":
            return self
        from mmwxsod.synthesis.weather import weather_photo  # It loads torch, which takes seconds.

        return replace(self, pixels=weather_photo(self.pixels, weather, severity))

    def draw(self, style: Format | None, predictor: Predictor, prediction: Prediction) -> np.ndarray | None:
        """The result in that format, or with none the photo as the model saw it. None for a crop of nothing."""
        return style.draw(predictor, prediction, self.pixels, self.alpha) if style else self.pixels


def read_upload(name: str, data: bytes) -> Photo:
    """Decode a file's bytes as `mmwxsod predict` would. `name` is the client's, so it serves only in messages."""
    with tempfile.TemporaryDirectory(prefix="mmwxsod-") as folder:
        path = Path(folder, "upload")
        path.write_bytes(data)
        try:
            pixels, alpha = read_image(path), read_alpha(path)
        except MMWXSODError as error:
            raise MMWXSODError(str(error).replace(str(path), name)) from error
    return Photo(name, (pixels.shape[0], pixels.shape[1]), pixels, alpha)


@lru_cache(maxsize=2)  # Each move of the slider sends the same file, and decoding it is the slowest step.
def read_preview(name: str, data: bytes) -> Photo:
    """As `read_upload`, but shrunk to at most `PREVIEW_SIDE`."""
    photo = read_upload(name, data)
    scale = min(PREVIEW_SIDE / max(photo.size), 1)
    height, width = (max(round(side * scale), 1) for side in photo.size)
    alpha = None if photo.alpha is None else resize_image(photo.alpha, (height, width))
    return replace(photo, pixels=resize_image(photo.pixels, (height, width)), alpha=alpha)
