"""Opening a file with the decoder that its content calls for, and turning it upright."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from mmwxsod.errors import MMWXSODError
from mmwxsod.images.depth import to_eight_bit
from mmwxsod.images.formats import PILLOW_FORMATS, UNREADABLE_SUFFIXES
from mmwxsod.images.header import Header
from mmwxsod.utils.files import PathLike

MAX_PIXELS = 160_000_000

Source = PathLike | Image.Image

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TURNS: dict[object, Image.Transpose] = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def image_size(path: PathLike) -> tuple[int, int]:
    """(H, W) as displayed, from the header."""
    with opened(path) as header:
        height, width = header.size
        return (width, height) if header.orientation in (5, 6, 7, 8) else (height, width)


@contextmanager
def opened(source: Source) -> Iterator[Header]:
    """Read the header only. Any failure, in the caller's block too, becomes an error that names the file."""
    name = name_of(source)
    try:
        if isinstance(source, Image.Image):
            yield _pillow_header(source)
            return
        # Given a name, Pillow maps a raw file into memory, and then scrambles a TIFF that has to be turned.
        with Path(source).open("rb") as file:
            if (suffix := Path(source).suffix.lower()) in UNREADABLE_SUFFIXES:  # A RAW file may open as its thumbnail.
                raise ValueError(f"there is no decoder for {suffix} files. Export it as JPEG, PNG or TIFF")
            header = _header(file)
            if header.size[0] * header.size[1] > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield header
    except Image.DecompressionBombError as error:
        raise MMWXSODError(f"{name} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise MMWXSODError(f"Cannot read {name}: it is empty, damaged or not an image.") from error
    except Exception as error:  # On a damaged file, decoders raise errors of every class.
        cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".") or type(error).__name__
        raise MMWXSODError(f"Cannot read {name}: {cause}.") from error


def upright(header: Header) -> Image.Image:
    """Decode the pixels. Pillow's `exif_transpose` would also rewrite the other tags, and fail on a mistyped one."""
    image = header.load()
    return image.transpose(_TURNS[header.orientation]) if header.orientation in _TURNS else image


def alpha_of(image: Image.Image) -> np.ndarray | None:
    """The opacity (H, W) of a decoded image, or None if all of it is opaque."""
    if not image.has_transparency_data:
        return None
    alpha = np.asarray((image if image.mode in ("RGBA", "LA") else image.convert("RGBA")).getchannel("A"))
    return None if alpha.min() == 255 else alpha


def in_mode(image: Image.Image, mode: str) -> Image.Image:
    """Convert to a mode without alpha, with no copy if it is in that mode."""
    if image.mode == "P" and image.has_transparency_data:  # Pillow warns if that is dropped in one step.
        image = image.convert("RGBA")
    return image if image.mode == mode else image.convert(mode)


def name_of(source: Source) -> str:
    return "the image" if isinstance(source, Image.Image) else str(source)


def _header(file: BinaryIO) -> Header:
    signature = file.read(8)
    file.seek(0)
    # These two decoders are imported late, because a JPEG should not wait for them.
    if signature[4:] == b"ftyp":
        from mmwxsod.images.heif import open_heic_or_avif

        return _pillow_header(open_heic_or_avif(file))
    if signature.startswith(_TIFF_SIGNATURES):
        from mmwxsod.images.tiff import deep_tiff_header

        if header := deep_tiff_header(file):
            return header
    return _pillow_header(Image.open(file, formats=list(PILLOW_FORMATS)))


def _pillow_header(image: Image.Image) -> Header:
    orientation = None
    # Pillow turns a TIFF itself. A PNG's EXIF counts only if it precedes the pixels, so that the header tells the size.
    if image.format != "TIFF" and (image.format != "PNG" or "exif" in image.info):
        with suppress(Exception):  # Tags that cannot be parsed say nothing about the pixels.
            orientation = image.getexif().get(ExifTags.Base.Orientation)
    return Header((image.height, image.width), orientation, image.has_transparency_data, lambda: _eight_bit(image))


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit and float grey instead of scaling it."""
    image.load()
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    grey = Image.fromarray(to_eight_bit(values))
    grey.info["icc_profile"] = image.info.get("icc_profile")
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey
