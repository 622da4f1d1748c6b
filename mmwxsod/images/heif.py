"""HEIC and AVIF, which share one container. It may name its colours by number (`nclx`) in place of an ICC profile."""

from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError
from pillow_heif import HeifImageFile, open_heif

_SRGB_PRIMARIES = (1, 2)  # ITU-T H.273's numbers, as are the next two. 2 is "unspecified".
_PQ, _HLG = 16, 18
_WHITE_NITS = 203  # Of a sheet of paper in HDR, by ITU-R BT.2408
_KNEE = 0.5  # HDR's light is kept up to this share of that white, and what is brighter is pressed in above it.


def open_heic_or_avif(file: BinaryIO) -> Image.Image:
    """The image, not yet decoded. Nothing is registered with Pillow, which would change it for the whole process."""
    image: Image.Image
    try:
        image = Image.open(file, formats=["AVIF"])
    except UnidentifiedImageError:
        image = HeifImageFile(file)
    else:
        with suppress(ValueError, RuntimeError, EOFError):  # Pillow drops the numbers, and libheif is stricter than it.
            image.info["nclx_profile"] = open_heif(file).info.get("nclx_profile")
    if not image.info.get("icc_profile") and (nclx := image.info.get("nclx_profile")):
        image.info["icc_profile"] = _profile_of(nclx)
    return image


def _profile_of(nclx: dict[str, Any]) -> bytes | None:
    """The ICC profile that says the same, or None for sRGB."""
    transfer = nclx["transfer_characteristics"]
    if nclx["color_primaries"] in _SRGB_PRIMARIES and transfer not in (_PQ, _HLG):
        return None
    from imagecodecs import cms_profile

    def points(*names: str) -> list[float]:
        return [nclx[f"color_primary_{name}_{axis}"] for name in names for axis in "xy"]

    white, primaries = [*points("white"), 1], points("red", "green", "blue")
    if not all(primaries):  # libheif does not know them.
        return None
    return cms_profile("rgb", whitepoint=white, primaries=primaries, transferfunction=_light(transfer))


def _light(transfer: int) -> np.ndarray:
    """The linear light of each of the 256 levels, in 0..1. The HDR curves are those of ITU-R BT.2100."""
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)
    elif transfer == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    else:
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    light = nits / _WHITE_NITS
    return np.where(light <= _KNEE, light, _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE)))
