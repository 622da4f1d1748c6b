"""What a stored model says about itself, as plain data, and how older versions of that are brought up to date."""

import json
from typing import Any, TypedDict

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike

FORMAT_VERSION = 2


class Description(TypedDict):
    """What it takes to rebuild a model. It is `checkpoint['meta']['mmwxsod']`."""

    format_version: int
    model: dict[str, Any]  # the config's `model`
    input_size: list[int] | None  # (H, W) that the test pipeline resizes to
    input_bounds: list[int] | None  # or the long and short sides that it fits an image into, keeping its shape
    compact: bool  # whether frozen pretrained weights are left out


def describe(config: Any) -> Description:
    """The description of an mmengine config's model."""
    size = bounds = None
    dataset = (config.get("test_dataloader") or config.get("val_dataloader") or {}).get("dataset", {})
    for step in dataset.get("pipeline") or config.get("test_pipeline", ()):
        kind = step["type"] if isinstance(step["type"], str) else step["type"].__name__
        if kind == "SaliencyResize":
            size, bounds = list(step["size"]), None
        elif kind.rpartition(".")[2] == "Resize" and (scale := step.get("scale")):
            sides = [scale, scale] if isinstance(scale, int) else list(scale)  # (W, H)
            size, bounds = (None, sorted(sides, reverse=True)) if step.get("keep_ratio") else (sides[::-1], None)
    model = json.loads(json.dumps(config["model"], default=lambda value: getattr(value, "__name__", str(value))))
    return Description(format_version=FORMAT_VERSION, model=model, input_size=size, input_bounds=bounds, compact=False)


def upgraded(description: Any, path: PathLike) -> Description:
    """A stored description in today's format. The model that it builds predicts as it did when it was stored."""
    if (version := description["format_version"]) > FORMAT_VERSION:
        raise MMWXSODError(f"{path} has format version {version}, from a newer mmwxsod. Upgrade to read it.")
    if version == 1:
        model = description["model"]
        auxiliary = model.get("auxiliary_head") or []
        for head in [model["decode_head"], *(auxiliary if isinstance(auxiliary, list) else [auxiliary])]:
            if model.get("weather_branch"):  # Every head was given G.
                head["takes_weather"] = True
        preprocessor = model.get("data_preprocessor") or {}
        if preprocessor.get("type") == "SaliencyDataPreProcessor":  # Any mean and std were taken to be for 0..1.
            values = dict(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)) | preprocessor
            if max(*values["mean"], *values["std"]) > 1:
                preprocessor.update({key: [255 * value for value in values[key]] for key in ("mean", "std")})
        description = {**description, "format_version": 2, "input_bounds": None}
    return description
