"""Calibrating an INT8 file on a user's photos, and refusing one whose results stray on the photos held out."""

from pathlib import Path

import numpy as np
import onnx

from mmwxsod.deploy.int8 import quantize
from mmwxsod.deploy.openvino_runtime import as_backend, compile_onnx
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import evenly_spaced, list_images

FEWEST_PHOTOS, MOST_PHOTOS = 16, 64
# Of the mean difference from fp32's probabilities. A map's is relative to its object, or one that lost a small object
# would pass; objects under SMALLEST_OBJECT of the photo count as that large.
MAP_TOLERANCE, WEATHER_TOLERANCE, SMALLEST_OBJECT = 0.03, 0.1, 0.05


def choose_photos(folder: PathLike) -> list[Path]:
    """Up to `MOST_PHOTOS`, spread evenly over the folder and those inside it."""
    photos = list_images(Path(folder), nested=True)
    if len(photos) < FEWEST_PHOTOS:
        raise MMWXSODError(f"INT8 needs {FEWEST_PHOTOS} or more photos like yours, and {folder} holds {len(photos)}.")
    return evenly_spaced(photos, MOST_PHOTOS)


def write_int8(path: Path, photos: list[Path], size: tuple[int, int], name: PathLike) -> float:
    """Replace the fp32 file at `path`. Returns how far its maps are from fp32's on the half of `photos` held out."""
    pixels = np.stack([resize_image(read_image(photo), size) for photo in photos])
    calibrating, held_out = pixels[::2], pixels[1::2]
    expected, model = as_backend(compile_onnx(path, "fp32")).run(held_out), onnx.load(path)
    if not quantize(model, calibrating):
        raise MMWXSODError(f"{name} was not written: this model has no layer that is large enough to gain from INT8.")
    onnx.save(model, path)
    found = as_backend(compile_onnx(path, "auto")).run(held_out)  # as `predict` will run it

    objects = np.maximum(expected["saliency"].mean((1, 2)), SMALLEST_OBJECT)
    stray = float(np.mean(np.abs(found["saliency"] - expected["saliency"]).mean((1, 2)) / objects))
    checks = [("maps", stray, MAP_TOLERANCE)]
    if "weather" in expected:
        moved = np.abs(found["weather"] - expected["weather"]).sum(1).mean() / 2
        checks.append(("weather scores", moved, WEATHER_TOLERANCE))
    for what, difference, tolerance in checks:
        if not difference <= tolerance:
            raise MMWXSODError(
                f"{name} was not written: on {len(held_out)} photos held out, its {what} stray {difference:.1%} from "
                f"fp32's, and {tolerance:.0%} is the limit. Export it without --int8."
            )
    return stray
