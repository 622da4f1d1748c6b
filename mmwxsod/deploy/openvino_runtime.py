"""Running a network on the CPU with OpenVINO. Import `openvino` from here only, so that it sends no usage event."""

import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmwxsod.deploy.backend import Backend
from mmwxsod.errors import MMWXSODError


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """OpenVINO's modules take a stub of their own, for good, if they cannot import the package that sends events."""
    name, modules = "openvino_telemetry", sys.modules
    users = modules.pop(name, None)
    modules[name] = None  # type: ignore[assignment]  # Python's way to make an import fail
    try:
        yield
    finally:
        del modules[name]
        modules.update({name: users} if users else {})


with _without_telemetry():
    import openvino


class Compiled(NamedTuple):
    model: Any  # OpenVINO's CompiledModel, for one image
    weathers: tuple[str, ...]


@cache
def core() -> Any:
    return openvino.Core()


def processor() -> str:
    """The CPU and what it can do. A compiled model is for that alone."""
    return str([core().get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")])


def settings(precision: str) -> dict[str, Any]:
    if precision == "auto":  # OpenVINO's own choice on Arm would be fp16, which can overflow.
        precision = "bf16" if "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "fp32"
    threads = os.environ.get("OMP_NUM_THREADS", "")  # torchrun sets it, so that its ranks share the cores.
    return {
        "INFERENCE_PRECISION_HINT": precision.replace("fp", "f"),
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdigit() else cv2.getNumberOfCPUs(),
        "ENABLE_CPU_PINNING": False,  # Every process would pin itself to the same cores.
    }


def compile_onnx(path: Path, precision: str) -> Compiled:
    """A file that `mmwxsod export` wrote."""
    try:
        model = core().read_model(path.read_bytes())  # From bytes, it can name no other file to read.
    except RuntimeError as error:
        raise MMWXSODError(f"{path} is damaged or is not an ONNX file. Copy or export it again.") from error
    if not model.has_rt_info(["framework", "weathers"]):
        raise MMWXSODError(f"{path} is not a model that `mmwxsod export` wrote.")
    model.reshape([1, *model.input().partial_shape[1:].to_shape()])
    weathers = json.loads(model.get_rt_info(["framework", "weathers"]).astype(str))
    return Compiled(core().compile_model(model, "CPU", settings(precision)), tuple(weathers))


class ImageRunner:
    """Calls a compiled model on a batch, from any thread. Its outputs take the first of `names`."""

    def __init__(self, model: Any, names: Sequence[str]) -> None:
        self.model, self.names = model, names
        self._request, self._lock = model.create_infer_request(), threading.Lock()

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        with self._lock:  # One image at a time stays in the CPU's cache.
            rows = [self._request.infer(row[None]).to_tuple() for row in batch]
        return dict(zip(self.names, map(np.concatenate, zip(*rows, strict=True)), strict=False))


def as_backend(compiled: Compiled) -> Backend:
    _, height, width, _ = compiled.model.input().shape
    precision = compiled.model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    run = ImageRunner(compiled.model, ("saliency", "weather", "severity"))
    return Backend(run, (height, width), compiled.weathers, name=f"OpenVINO, {precision}")
