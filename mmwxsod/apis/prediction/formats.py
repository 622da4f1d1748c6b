"""The pictures that a saliency map can be turned into."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import ImageColor

from mmwxsod.apis.prediction.cutouts.matting import Matte
from mmwxsod.apis.prediction.cutouts.second_pass import closer_maps
from mmwxsod.apis.prediction.cutouts.windows import Box, box_around, within
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import to_levels

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction, Predictor

FORMATS = ("map", "mask", "cutout", "overlay", "color", "blur", "crop")
_MATTED = ("mask", "cutout", "color", "blur")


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
        self.rgb()

    @property
    def needs_photo(self) -> bool:
        """A mask can do without, but then its outline is as coarse as the map's."""
        return self.name != "map"

    def draw(
        self,
        predictor: "Predictor",
        prediction: "Prediction",
        photo: np.ndarray | None,
        alpha: np.ndarray | None = None,
    ) -> np.ndarray | None:
        """A still photo's result, for which the network may look again at each object. None for a crop of nothing.

        `alpha` is the photo's own transparency (H, W), which `read_image` has filled with white.
        """
        if self.name == "map" or photo is None:
            return self.render(prediction.saliency)
        self._check(photo, prediction.size)
        if alpha is not None and alpha.shape != prediction.size:
            raise MMWXSODError("The alpha must be grey, at the size of its photo.")
        alpha = None if alpha is None or alpha.min() == 255 else alpha
        if self.name in _MATTED:
            return self._matted(closer_maps(predictor, prediction, photo), photo, alpha)
        picture = _off_white(photo, alpha)
        if self.name == "overlay":
            return _with_alpha(self.render(prediction.saliency, picture), alpha)
        box = prediction.box
        return box and _with_alpha(picture[within(box)].copy(), None if alpha is None else alpha[within(box)])

    def render(self, saliency: np.ndarray, photo: np.ndarray | None = None) -> np.ndarray:
        """uint8 grey, RGB or RGBA, from probabilities (H, W) and the RGB photo (H, W, 3). It runs no network."""
        if self.name == "map":
            return to_levels(saliency)
        if self.name == "mask" and photo is None:
            return _hardened(to_levels(saliency))
        photo = self._check(photo, saliency.shape)
        if self.name in _MATTED:
            return self._matted([((0, 0, photo.shape[1], photo.shape[0]), saliency)], photo)
        if self.name == "overlay":
            return _blend(self._plain(photo), photo, to_levels(saliency) // 2)
        if not (box := box_around(saliency > 0.5)):
            raise MMWXSODError("Nothing is salient, so there is nothing to crop to.")
        return photo[within(box)].copy()

    def _matted(
        self, maps: Iterable[tuple[Box, np.ndarray]], photo: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """`own` is the photo's own transparency."""
        matte = Matte(photo)
        for box, saliency in maps:
            matte.add(box, saliency)
        colours, alpha = matte.colours, matte.alpha
        if own is not None:
            # The lesser, and not the product: the soft edge of an earlier cut-out would be thinned twice.
            photo, alpha = _off_white(photo, own), np.minimum(alpha, own)
            np.copyto(colours, photo, where=own[..., None] < 255)
        if self.name == "mask":
            return _hardened(alpha)
        if self.name == "cutout":
            return _with_alpha(colours, alpha)
        if self.name == "color":
            return _blend(colours, self._plain(photo), alpha)
        hidden = matte.alpha if own is None else np.maximum(matte.alpha, 255 - own)
        return _with_alpha(_blend(colours, _blurred_background(photo, hidden), matte.alpha), own)

    def _check(self, photo: np.ndarray | None, size: tuple[int, ...]) -> np.ndarray:
        if photo is None or photo.shape != (*size, 3) or photo.dtype != np.uint8:
            raise MMWXSODError(f"The format {self.name} needs the RGB uint8 photo, at the size of its map.")
        return photo

    def _plain(self, photo: np.ndarray) -> np.ndarray:
        return cv2.repeat(np.full((1, photo.shape[1], 3), self.rgb(), np.uint8), len(photo), 1)

    def rgb(self) -> tuple[int, ...]:
        try:
            return ImageColor.getrgb(self.color or ("red" if self.name == "overlay" else "white"))[:3]
        except ValueError as error:
            raise MMWXSODError(f"{self.color!r} is not a colour. Give a name such as green, or '#00b140'.") from error


def _hardened(alpha: np.ndarray) -> np.ndarray:
    return cv2.threshold(alpha, 127, 255, cv2.THRESH_BINARY)[1]


def _with_alpha(picture: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """What is cut away must not stay in the file, under an alpha of 0."""
    if alpha is None:
        return picture
    rgba = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = alpha
    np.copyto(rgba.view(np.uint32), 0, where=alpha[..., None] == 0)
    return rgba


def _off_white(photo: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """The colours that a photo had before it was put on white."""
    if alpha is None:
        return photo
    darkness = cv2.bitwise_not(photo)
    cv2.divide(darkness, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), darkness, scale=255)
    return cv2.bitwise_not(darkness, darkness)


def _blend(front: np.ndarray, back: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Overwrites `front`, and stays in 8 bits: floats would take four times the memory."""
    weight = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    blended = cv2.multiply(front, weight, front, scale=1 / 255)
    return cv2.add(blended, cv2.multiply(back, cv2.bitwise_not(weight, weight), weight, scale=1 / 255), blended)


def _blurred_background(photo: np.ndarray, levels: np.ndarray, side: int = 256, sigma: float = 4) -> np.ndarray:
    """Blurred on a thumbnail, so alike at any size. The object is left out, or it would glow at its edges."""
    size = levels.shape[::-1]
    small = [max(round(length * side / max(size)), 1) for length in size]
    weight = 256 - cv2.resize(levels, small, interpolation=cv2.INTER_AREA).astype(np.float32)
    weighted = cv2.resize(photo, small, interpolation=cv2.INTER_AREA) * weight[..., None]
    blurred = cv2.GaussianBlur(weighted, (0, 0), sigma) / cv2.GaussianBlur(weight, (0, 0), sigma)[..., None]
    return cv2.resize(cv2.convertScaleAbs(blurred.astype(np.float32)), size, interpolation=cv2.INTER_LINEAR)
