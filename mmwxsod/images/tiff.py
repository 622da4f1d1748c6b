"""TIFFs of more than 8 bits, or with a plane for each channel. Pillow refuses many of them, and scrambles some."""

from contextlib import suppress
from typing import BinaryIO

import numpy as np
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from mmwxsod.images.depth import UNIT_LIMIT, to_eight_bit
from mmwxsod.images.header import Header

_MODES = {
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_MAX_CHANNELS = 8  # With the limit on pixels, it bounds the memory.


def deep_tiff_header(file: BinaryIO) -> Header | None:
    """The header of the first page, or None for a TIFF that Pillow reads well."""
    page = TiffFile(file).pages.first
    is_deep = page.dtype is not None and page.dtype.itemsize > 1
    is_planar = page.planarconfig == PLANARCONFIG.SEPARATE and page.bitspersample == 8
    if not (is_deep or is_planar) or page.photometric not in _MODES:
        return None
    if page.samplesperpixel > _MAX_CHANNELS or page.imagedepth > 1:
        raise ValueError(f"it holds an array of the shape {page.shape}, not a picture")
    size = page.imagelength, page.imagewidth
    return Header(size, page.tags.valueof("Orientation"), _alpha_kind(page) is not None, lambda: _load(page))


def _alpha_kind(page: TiffPage) -> int | None:
    return next((kind for kind in page.extrasamples[:1] if kind != EXTRASAMPLE.UNSPECIFIED), None)


def _load(page: TiffPage) -> Image.Image:
    mode, profile = _MODES[PHOTOMETRIC(page.photometric)], page.tags.valueof("InterColorProfile")
    planes, _, height, width, joined = page.shaped
    values = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1).reshape(height, width, planes * joined)
    if values.dtype.kind == "u" and 8 < page.bitspersample < 16:
        values = values * np.float32(1 / (2**page.bitspersample - 1))
    elif values.dtype.kind == "u" and values.max() >= 2**16:
        values = values >> (page.bitspersample - 16)
    colours = values[..., : len(mode)]
    # A float photo's highlights may lie far above 1, and its purest colours below 0.
    if values.dtype.kind == "f" and mode == "RGB" and np.quantile(colours[::4, ::4], 0.9) < 4 * UNIT_LIMIT:
        colours = colours.clip(0, 1).astype(np.float32, copy=False)
        if profile:
            colours, profile = _float_to_srgb(colours, profile), None
    levels = to_eight_bit(colours)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        levels = 255 - levels
    image = Image.frombytes(mode, (width, height), levels.tobytes())
    if (kind := _alpha_kind(page)) is not None:
        image = image.convert("RGB") if mode == "CMYK" else image
        bands, straight = (*image.split(), Image.fromarray(to_eight_bit(values[..., len(mode)]))), f"{image.mode}A"
        image = Image.merge(f"{image.mode}a" if kind == EXTRASAMPLE.ASSOCALPHA else straight, bands).convert(straight)
    image.info["icc_profile"] = profile
    return image


def _float_to_srgb(colours: np.ndarray, profile: bytes) -> np.ndarray:
    """Editors save floats as linear light, whose shadows 8 bits would band. So the profile is applied first."""
    from imagecodecs import CmsError, cms_profile, cms_transform

    with suppress(CmsError, ValueError):  # A broken profile, which viewers ignore too
        return cms_transform(
            colours, profile, cms_profile("srgb"), colorspace="rgb", outcolorspace="rgb", outdtype=np.uint8
        )
    return colours
