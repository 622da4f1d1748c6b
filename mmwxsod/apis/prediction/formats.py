"""The pictures that a saliency map can be turned into."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import ImageColor

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import to_levels

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction, Predictor

FORMATS = ("map", "mask", "cutout", "overlay", "color", "blur")


@dataclass(frozen=True)
class Format:
    """`color` is the tint of an overlay, by default red, or the background of `color`, by default white."""

    name: str = "map"
    color: str | None = None

    def __post_init__(self) -> None:
        if self.name not in FORMATS:
            raise MMWXSODError(f"The format is one of {', '.join(FORMATS)}, not {self.name!r}.")
        if self.color is not None and self.name not in ("overlay", "color"):
            raise MMWXSODError(f"The format {self.name} takes no colour. Only overlay and color do.")
        self._rgb()

    @property
    def needs_photo(self) -> bool:
        return self.name not in ("map", "mask")

    def draw(
        self,
        predictor: "Predictor",
        prediction: "Prediction",
        photo: np.ndarray | None,
        alpha: np.ndarray | None = None,
    ) -> np.ndarray:
        """A still photo's result. `alpha` is the photo's own transparency."""
        return self.render(prediction.saliency, photo)

    def render(self, saliency: np.ndarray, photo: np.ndarray | None = None) -> np.ndarray:
        """uint8 grey, RGB or RGBA, from probabilities (H, W) and the RGB photo (H, W, 3)."""
        levels = to_levels(saliency)
        if not self.needs_photo:
            return levels if self.name == "map" else cv2.threshold(levels, 127, 255, cv2.THRESH_BINARY)[1]
        if photo is None or photo.shape != (*levels.shape, 3):
            raise MMWXSODError(f"The format {self.name} needs the RGB photo, at the size of its map.")
        if self.name == "cutout":  # What is cut away must not stay in the file, under an alpha of 0.
            return cv2.merge([*cv2.split(cv2.bitwise_and(photo, photo, mask=levels)), levels])
        if self.name == "blur":
            return _blend(photo, _blurred_background(photo, levels), levels)
        plain = cv2.repeat(np.full((1, photo.shape[1], 3), self._rgb(), np.uint8), len(photo), 1)
        return _blend(photo, plain, levels) if self.name == "color" else _blend(plain, photo, levels // 2)

    def _rgb(self) -> tuple[int, ...]:
        try:
            return ImageColor.getrgb(self.color or ("red" if self.name == "overlay" else "white"))[:3]
        except ValueError as error:
            raise MMWXSODError(f"{self.color!r} is not a colour. Give a name such as green, or '#00b140'.") from error


def _blend(front: np.ndarray, back: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """In 8 bits throughout: floats would take four times the memory."""
    weight = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    blended = cv2.multiply(front, weight, scale=1 / 255)
    return cv2.add(blended, cv2.multiply(back, cv2.bitwise_not(weight, weight), weight, scale=1 / 255), blended)


def _blurred_background(photo: np.ndarray, levels: np.ndarray, side: int = 256, sigma: float = 4) -> np.ndarray:
    """Blurred on a thumbnail, so alike at any size. The object is left out, or it would glow at its edges."""
    size = levels.shape[::-1]
    small = [max(round(length * side / max(size)), 1) for length in size]
    weight = 256 - cv2.resize(levels, small, interpolation=cv2.INTER_AREA).astype(np.float32)
    weighted = cv2.resize(photo, small, interpolation=cv2.INTER_AREA) * weight[..., None]
    blurred = cv2.GaussianBlur(weighted, (0, 0), sigma) / cv2.GaussianBlur(weight, (0, 0), sigma)[..., None]
    return cv2.resize(cv2.convertScaleAbs(blurred.astype(np.float32)), size, interpolation=cv2.INTER_LINEAR)
