"""The two stored forms of a model: a training checkpoint (.pth), and the compact form (.safetensors).

Both carry a `Description`, which is plain data. Reading either runs no code from the file.
"""

import json
import os
import pickle
from pathlib import Path
from typing import Any, TypedDict

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, atomic_path, write_bytes

FORMAT_VERSION = 1


class Description(TypedDict):
    """What it takes to rebuild a model. It is `checkpoint['meta']['mmwxsod']`."""

    format_version: int
    model: dict[str, Any]  # the config's `model`
    input_size: list[int] | None  # (H, W) that the test pipeline resizes to
    compact: bool  # whether frozen pretrained weights are left out


def describe(config: Any) -> Description:
    """The description of an mmengine config's model."""
    size = None
    for step in config.get("test_pipeline", ()):
        if step["type"] in ("SaliencyResize", "Resize"):
            size = list(step["size"] if "size" in step else step["scale"][::-1])
    model = json.loads(json.dumps(config["model"], default=str))
    return Description(format_version=FORMAT_VERSION, model=model, input_size=size, compact=False)


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    """Either form, or a bare state dict, as `{'state_dict': ..., 'meta': ...}` on the CPU."""
    try:
        if Path(path).suffix == ".safetensors":
            with safetensors.safe_open(path, "pt") as file:
                meta = {key: json.loads(text) for key, text in (file.metadata() or {}).items() if key == "mmwxsod"}
            checkpoint = {"state_dict": safetensors.torch.load_file(path), "meta": meta}
        else:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise MMWXSODError(
            f"{path} is damaged, or holds Python objects that could run code as they load. "
            "If you trust it, save its state_dict alone and use that."
        ) from error
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # A damaged file can fail in any layer of either reader.
        raise MMWXSODError(f"{path} is damaged or is not a checkpoint ({error}). Copy or install it again.") from error
    if not isinstance(checkpoint, dict):
        raise MMWXSODError(f"{path} is not a checkpoint: it holds a {type(checkpoint).__name__}.")
    if "state_dict" not in checkpoint:
        checkpoint = {"state_dict": checkpoint}
    version = checkpoint.setdefault("meta", {}).get("mmwxsod", {}).get("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise MMWXSODError(f"{path} has format version {version}, from a newer mmwxsod. Upgrade to read it.")
    return checkpoint


def description_of(checkpoint: dict[str, Any], path: PathLike) -> Description:
    if "mmwxsod" not in checkpoint["meta"]:
        raise MMWXSODError(
            f"{path} does not say which model it is for. If it is the authors' file, convert it with "
            "`mmwxsod import-checkpoint`."
        )
    return checkpoint["meta"]["mmwxsod"]


def write_checkpoint(path: PathLike, checkpoint: dict[str, Any]) -> None:
    _require_finite(checkpoint["state_dict"], path)
    with atomic_path(path) as partial, partial.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # torch reports a full disk as a failure to close its archive.
            raise error.__context__ or error from None
        file.flush()
        os.fsync(file.fileno())  # Older checkpoints are deleted next, so this one must outlast a power cut.


def write_compact(path: PathLike, state: dict[str, Tensor], description: Description) -> None:
    """Write fp16 safetensors. BatchNorm's statistics stay fp32: a variance can lie outside fp16's range."""
    state = {
        name: (value.half() if value.is_floating_point() and "running_" not in name else value.clone()).contiguous()
        for name, value in state.items()
    }
    _require_finite(state, path)
    write_bytes(path, safetensors.torch.save(state, {"mmwxsod": json.dumps({**description, "compact": True})}))


def _require_finite(state: dict[str, Tensor], path: PathLike) -> None:
    for name, value in state.items():
        if not value.isfinite().all():
            raise MMWXSODError(f"{path} was not written, because {name} is not finite.")
