"""Choosing the back end for a stored model: torch on a GPU, and OpenVINO on a CPU.

A model that OpenVINO has converted before opens without torch, so what needs torch is imported where it is used.
"""

import ctypes
import logging
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mmwxsod.checkpoint.sources import locate
from mmwxsod.deploy.backend import Backend
from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime import PRECISIONS
from mmwxsod.utils.files import PathLike
from mmwxsod.zoo import FOLDER_VARIABLE

if TYPE_CHECKING:
    import torch

log = logging.getLogger("mmwxsod")


def open_backend(
    model: PathLike,
    device: "str | torch.device | None" = None,
    precision: str = "auto",
    batch_size: int | None = None,
    backbones: PathLike | None = None,
) -> Backend:
    """The fastest back end that runs all of the model's code. The arguments are those of `Predictor`."""
    if precision not in PRECISIONS:
        raise MMWXSODError(f"The precision is one of {', '.join(PRECISIONS)}, not {precision!r}.")
    path = locate(model)
    if path.suffix.lower() == ".onnx":
        if str(device or "cpu") != "cpu":
            raise MMWXSODError(f"{path} runs on the CPU, not on {device}. For a GPU, give the model that it came from.")
        backend = _open_onnx(path, precision)
    else:
        backend = _open_checkpoint(path, device, precision, batch_size, backbones)
    status = path.stat()
    backend = replace(backend, identity=(status.st_size, status.st_mtime_ns, precision))
    return replace(backend, batch_size=batch_size) if batch_size and backend.input_size else backend


def _open_onnx(path: Path, precision: str) -> Backend:
    from mmwxsod.deploy.cache import CacheEntry
    from mmwxsod.deploy.openvino_runtime import as_backend, compile_onnx

    entry = CacheEntry(path, precision)
    if (compiled := entry.load()) is None:
        entry.store(compiled := compile_onnx(path, precision))
    return as_backend(compiled)


def _open_checkpoint(
    path: Path, device: "str | torch.device | None", precision: str, batch_size: int | None, backbones: PathLike | None
) -> Backend:
    entry = None
    if _is_cpu(device):
        from mmwxsod.deploy.cache import CacheEntry
        from mmwxsod.deploy.openvino_runtime import as_backend

        entry = CacheEntry(path, precision, backbones or os.environ.get(FOLDER_VARIABLE))
        # Once mmseg is imported, a user's class may have taken the name of one of ours. Only the built model tells.
        if "mmseg" not in sys.modules and (compiled := entry.load()):
            return as_backend(compiled)

    from mmwxsod import plugin  # noqa: F401
    from mmwxsod.checkpoint.loading import load_model
    from mmwxsod.deploy.fold import why_not_fold
    from mmwxsod.deploy.openvino_conversion import ConversionError, convert_model
    from mmwxsod.deploy.torch_backend import torch_backend

    model, description = load_model(path, backbones)
    if entry and description["input_size"] and not why_not_fold(model):
        if compiled := entry.load():
            return as_backend(compiled)
        log.warning("Converting %s for this CPU. That is done once.", path.name)
        try:
            entry.store(compiled := convert_model(model, description["input_size"], precision))
            return as_backend(compiled)
        except ConversionError as error:
            log.warning("%s runs on torch, because %s.", path.name, error)
            model, _ = load_model(path, backbones)  # The first is folded for fp32.
    return torch_backend(model, description, device, precision, batch_size)


def _is_cpu(device: "str | torch.device | None") -> bool:
    if str(device) == "cpu" or not (device or _has_gpu_driver()):
        return True
    from mmwxsod.runtime.precision import choose_device

    return choose_device(device).type == "cpu"


def _has_gpu_driver() -> bool:
    """NVIDIA's or AMD's. With neither, torch need not be asked."""
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    return Path("/dev/kfd").exists()
