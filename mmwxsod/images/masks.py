"""Reading ground-truth masks and saliency maps, however they were saved. No colour profile applies to them."""

from functools import reduce

import cv2
import numpy as np
from PIL import Image

from mmwxsod.errors import MMWXSODError
from mmwxsod.images.decoding import Source, alpha_of, in_mode, name_of, opened, upright
from mmwxsod.images.labels import IGNORE_INDEX, MASK_THRESHOLD, border_of, has_unlabelled, labels_of
from mmwxsod.utils.files import PathLike

_VOC_UNLABELLED = (224, 224, 192)
_NOISE = 32  # How far compression moves a flat area from its black, white or grey


def read_map(source: Source) -> np.ndarray:
    """A saliency map as grey (H, W). A cut-out's map is its alpha."""
    with opened(source) as header:
        image = upright(header)
        return _with_alpha(_grey(image), image)


def read_labels(source: Source, ignore_255: bool) -> np.ndarray:
    """A ground-truth mask (H, W) as 0, 1 and IGNORE_INDEX. `ignore_255` is what `survey_masks` says of its folder."""
    return labels_of(stored_mask(source), ignore_255)


def read_mask(source: Source, ignore_255: bool = False) -> np.ndarray:
    """A ground-truth mask (H, W): grey with soft edges kept, or 0, 1 and 255 if it or its folder has unlabelled pixels.

    `labels_of` and `foreground_of` take either.
    """
    mask = stored_mask(source)
    return mask * np.uint8(255) if mask.max() == 1 and not ignore_255 else mask


def stored_mask(source: Source) -> np.ndarray:
    """As `read_mask`, but a mask of 0 and 1 stays so."""
    with opened(source) as header:
        image = upright(header)
        if image.mode == "P" and has_unlabelled(indices := np.asarray(image)):  # mmseg reads a palette's indices.
            return indices
        mask = _with_alpha(_grey(image) if image.mode in ("1", "L", "LA") else _painted(image), image)
    if 1 < (top := mask.max()) <= MASK_THRESHOLD:
        raise MMWXSODError(
            f"{name_of(source)} is not empty, yet has no foreground: its largest value is {top}. "
            "Save masks as 0/255 or 0/1."
        )
    return mask


def check_sizes(image: tuple[int, ...], mask: tuple[int, ...], image_path: PathLike, mask_path: PathLike) -> None:
    """Stop unless the shapes of an image and its mask agree."""
    if image[:2] != mask:
        raise MMWXSODError(f"{image_path} is {image[1]}x{image[0]}, but {mask_path} is {mask[1]}x{mask[0]}.")


def require_a_label(labels: np.ndarray, path: PathLike) -> None:
    """Stop if there is no pixel to score."""
    if labels.flat[0] == IGNORE_INDEX == labels.min():  # The first pixel spares most masks a whole pass.
        raise MMWXSODError(f'{path} is all 255, which in its folder means "no label". Remove it.')


def _grey(image: Image.Image) -> np.ndarray:
    return np.asarray(in_mode(image, "L"))


def _painted(image: Image.Image) -> np.ndarray:
    """A mask that was saved in colour: the paint is the foreground, on black or on white."""
    channels = [np.asarray(band) for band in in_mode(image, "RGB").split()]
    brightest, darkest = reduce(np.maximum, channels), reduce(np.minimum, channels)
    coloured = brightest - darkest >= _NOISE
    if coloured.any():
        unlabelled = reduce(np.logical_and, map(np.equal, channels, _VOC_UNLABELLED))
        if not (reduce(np.bitwise_or, channels)[~unlabelled] % 64).any():  # VOC's and DAVIS's colours, one an object
            objects = (brightest > 0).view(np.uint8)
            return np.where(unlabelled, np.uint8(IGNORE_INDEX), objects) if unlabelled.any() else objects
        white = darkest > 255 - _NOISE
        if white.any() and border_of(white).sum() >= border_of(brightest <= MASK_THRESHOLD).sum():
            paint = 255 - darkest
            return cv2.convertScaleAbs(paint, alpha=255 / float(np.median(paint[coloured])))
    if 0 < (top := brightest.max()) <= MASK_THRESHOLD and np.isin(brightest, (0, top)).all():  # One dim colour
        return (brightest > 0).view(np.uint8)
    return brightest


def _with_alpha(grey: np.ndarray, image: Image.Image) -> np.ndarray:
    """The alpha of a cut-out, whatever it shows. But a black-and-white mask may have transparent parts too."""
    alpha = alpha_of(image)
    if alpha is None:
        return grey
    if alpha.min() == alpha.max() > 0 and np.ptp(grey):  # A layer's opacity has no shape.
        return grey
    opaque = grey[alpha == alpha.max()]
    black, white = np.mean(opaque <= 1), np.mean(opaque >= 254)
    is_drawn = black > 0.1 and white > 0.001 and black + white > 0.8  # No photo is so purely both.
    return cv2.multiply(grey, alpha, scale=1 / 255) if is_drawn else alpha
