"""The one image reader, writer and resizer. Arrays are uint8: RGB (H, W, 3) or grey (H, W), as displayed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, write_bytes

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm"}
)
MAX_PIXELS = 160_000_000
MASK_THRESHOLD = 128  # A mask's foreground is above it, as in PySODMetrics.

Source = PathLike | Image.Image


def read_image(source: Source) -> np.ndarray:
    """A photo as RGB (H, W, 3). Transparent parts are white."""
    with _decoded(source) as image:
        image = _eight_bit(image)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def read_alpha(source: Source) -> np.ndarray | None:
    """A photo's own transparency as (H, W), or None if it has none."""
    with _decoded(source) as image:
        return np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None


def read_map(source: Source) -> np.ndarray:
    """A saliency map as grey (H, W). Transparent parts are 0."""
    with _decoded(source) as image:
        image = _eight_bit(image)
        return _apply_alpha(_grey(image), image)


def read_mask(source: Source) -> np.ndarray:
    """A ground-truth mask as grey (H, W), soft edges kept. The foreground is `> 128`, however it was saved."""
    with _decoded(source) as image:
        image = _eight_bit(image)
        is_grey = image.mode in ("1", "L", "LA")
        # A mask painted in colour is as much a mask as a white one, so take the brightest channel.
        mask = _grey(image) if is_grey else reduce(np.maximum, map(np.asarray, image.convert("RGB").split()))
        mask = _apply_alpha(mask, image)
    top = mask.max()
    if top == 0 or top > MASK_THRESHOLD:
        return mask
    if top == 1 or (not is_grey and np.isin(mask, (0, top)).all()):  # 0/1, or one dim colour such as VOC's maroon
        return (mask > 0) * np.uint8(255)
    raise MMWXSODError(
        f"{_name(source)} is not empty, yet has no foreground: its largest value is {top}. Save masks as 0/255 or 0/1."
    )


def foreground_of(mask: np.ndarray) -> np.ndarray:
    """What `read_mask` gave, as uint8 0 and 1."""
    return (mask > MASK_THRESHOLD).view(np.uint8)


def image_size(path: PathLike) -> tuple[int, int]:
    """(H, W) as displayed, from the header."""
    with _opened(path) as image:
        width, height = image.size
        tags: Mapping[int, Any] = image.getexif() if _may_turn(image) else {}
        if image.format == "TIFF":  # Only some versions of Pillow report its size as stored.
            width, height = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
        turned = tags.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (width, height) if turned else (height, width)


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


def resize_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (H, W) as scikit-image does for the authors: a Gaussian against aliasing, then bilinear."""
    # A box filter first takes a huge photo down to four times the size, so the Gaussian stays short.
    near = tuple(min(old, 4 * new) for old, new in zip(image.shape, size, strict=False))
    sigmas = []
    for old, mid, new in zip(image.shape, near, size, strict=False):
        sigma = max(old / new - 1, 0) / 2 * mid / old
        sigmas.append(sigma if sigma > 0.25 else 0.01)  # A narrower one changes no 8-bit value.
    if near != image.shape[:2]:
        image = cv2.resize(image, near[::-1], interpolation=cv2.INTER_AREA)
    if max(sigmas) > 0.25:
        image = cv2.GaussianBlur(image, (0, 0), sigmaX=sigmas[1], sigmaY=sigmas[0])
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)


def to_levels(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities in 0..1 as the 8-bit map that is saved and scored."""
    return cv2.convertScaleAbs(probabilities, alpha=255)


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    """Read the header only. Any failure, in the caller's block too, names the file."""
    try:
        # Given a name, Pillow maps a raw file into memory, and then scrambles a TIFF that has to be turned.
        with Path(path).open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise MMWXSODError(f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise MMWXSODError(f"Cannot read {path}: it is empty, damaged or not an image.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:  # Pillow's decoders raise all four.
        raise MMWXSODError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def _decoded(source: Source) -> Iterator[Image.Image]:
    if isinstance(source, Image.Image):
        yield ImageOps.exif_transpose(source)
        return
    with _opened(source) as image:
        if _may_turn(image):
            ImageOps.exif_transpose(image, in_place=True)
        yield image


def _may_turn(image: Image.Image) -> bool:
    """Before decoding. A PNG's EXIF counts only if it precedes the pixels: `image_size` would not find it later."""
    return image.format != "PNG" or "exif" in image.info


def _name(source: Source) -> str:
    return "The image" if isinstance(source, Image.Image) else str(source)


def _grey(image: Image.Image) -> np.ndarray:
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit and float grey instead of scaling it."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image, dtype=np.float32)
    top = values.max()
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinite values")
    if image.mode == "F" and top < 1.5:  # Resampling overshoots 1 a little.
        scale = 255.0
    elif top <= 255 or image.mode == "F":  # 8-bit values in a deeper file.
        scale = 1
    else:  # 8 bits become 16 by a factor of 257, or by a shift.
        scale = 1 / 257 if (values % 256).any() else 1 / 256
    return Image.fromarray(np.rint(values * scale).clip(0, 255).astype(np.uint8))


def _apply_alpha(grey: np.ndarray, image: Image.Image) -> np.ndarray:
    if not image.has_transparency_data:
        return grey
    alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    if alpha.min() == 255:
        return grey
    visible = grey[alpha > 0]
    if visible.size and np.ptp(visible) == 0:  # One flat colour: the shape is in the alpha.
        return alpha
    return cv2.multiply(grey, alpha, scale=1 / 255)


def check_sizes(image: tuple[int, ...], mask: tuple[int, ...], image_path: PathLike, mask_path: PathLike) -> None:
    """Stop unless the shapes of an image and its mask agree."""
    if image[:2] != mask:
        raise MMWXSODError(f"{image_path} is {image[1]}x{image[0]}, but {mask_path} is {mask[1]}x{mask[0]}.")
