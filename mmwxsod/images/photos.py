"""Reading a photo as a colour-managed viewer shows it."""

from functools import lru_cache
from io import BytesIO
from itertools import product

import numpy as np
from PIL import Image, ImageCms

from mmwxsod.images.decoding import Source, alpha_of, in_mode, opened, upright


def read_image(source: Source) -> np.ndarray:
    """A photo as sRGB (H, W, 3). Transparent parts are white."""
    with opened(source) as header:
        image = upright(header)
        alpha, rgb = alpha_of(image), _srgb(image)
        if alpha is not None:
            rgb = Image.composite(rgb, Image.new("RGB", rgb.size, "white"), Image.fromarray(alpha))
        return np.array(rgb)


def read_alpha(source: Source) -> np.ndarray | None:
    """A photo's own opacity as (H, W), or None if it is opaque. A file with no alpha is not decoded."""
    with opened(source) as header:
        return alpha_of(upright(header)) if header.has_alpha else None


def _srgb(image: Image.Image) -> Image.Image:
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    profile = image.info.get("icc_profile")
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        return transform.apply(in_mode(image, mode))
    return in_mode(image, "RGB")


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """From an ICC profile to sRGB. None if it would change nothing, as with the many profiles that describe sRGB."""
    try:
        transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:  # It is broken, or for other channels. Viewers ignore it too.
        return None
    colours = np.array(list(product((0, 8, 32, 64, 128, 192, 255), repeat=len(mode))), np.uint8)
    probe = Image.frombytes(mode, (len(colours), 1), colours.tobytes())
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
