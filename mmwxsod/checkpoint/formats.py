"""The two stored forms of a model: a training checkpoint (.pth), and the compact form (.safetensors).

Both carry a `Description`, which is plain data. Reading either runs no code from the file.
"""

import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from mmwxsod.checkpoint.description import Description, upgraded
from mmwxsod.checkpoint.pickles import load_torch_file
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, atomic_path, write_bytes


def read_checkpoint(path: PathLike, name: PathLike | None = None) -> dict[str, Any]:
    """Either form, mmengine's own, or a bare state dict, as `{'state_dict': ..., 'meta': ...}` on the CPU."""
    name = name or path
    if Path(path).suffix.lower() == ".onnx":
        raise MMWXSODError(f"{name} is an ONNX file, which can only predict. Give the model that it came from.")
    try:
        if Path(path).suffix == ".safetensors":
            with safetensors.safe_open(path, "pt") as file:
                meta = {key: json.loads(text) for key, text in (file.metadata() or {}).items() if key == "mmwxsod"}
            checkpoint = {"state_dict": safetensors.torch.load_file(path), "meta": meta}
        else:
            checkpoint = load_torch_file(path)
    except (FileNotFoundError, PermissionError, MMWXSODError):
        raise
    except Exception as error:  # A damaged file can fail in any layer of either reader.
        raise MMWXSODError(f"{name} is damaged or is not a checkpoint ({error}). Copy or install it again.") from error
    if not isinstance(checkpoint, dict):
        raise MMWXSODError(f"{name} is not a checkpoint: it holds a {type(checkpoint).__name__}.")
    if "state_dict" not in checkpoint:
        checkpoint = {"state_dict": checkpoint}
    meta = checkpoint.setdefault("meta", {})
    meta.pop("config", None)  # mmengine would run it on resuming.
    if "mmwxsod" in meta:
        meta["mmwxsod"] = upgraded(meta["mmwxsod"], name)
    return checkpoint


def description_of(checkpoint: dict[str, Any], path: PathLike) -> Description:
    if "mmwxsod" not in checkpoint["meta"]:
        raise MMWXSODError(
            f"{path} does not say which model it is for, so it needs a config, as `mmwxsod test` and load_from take. "
            "If it is the authors' file, convert it with `mmwxsod import-checkpoint`."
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
