"""Running a network on the CPU with OpenVINO. Import `openvino` from here only, so that it sends no usage event."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmwxsod.deploy.backend import Backend, Outputs, PendingOutputs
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

MOST_STREAMS = 8  # Each holds an image's activations.
IMAGES_THAT_REPAY_STREAMS = 32  # They take about as long to set up as they would have saved on so many.


class Compiled(NamedTuple):
    """A network for one image on this CPU."""

    exported: Any  # OpenVINO's Tensor of its bytes. Models that are imported from it share the weights there.
    settings: dict[str, Any]
    weathers: tuple[str, ...] = ()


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
    return compile_model(model, precision)._replace(weathers=tuple(weathers))


def compile_model(model: Any, precision: str) -> Compiled:
    options, exported = settings(precision), io.BytesIO()
    core().compile_model(model, "CPU", options).export_model(exported)
    return Compiled(openvino.Tensor(np.frombuffer(exported.getbuffer(), np.uint8)), options)


class ImageRunner:
    """Runs a batch image by image, for any thread. Its outputs take the first of `names`.

    A lone image has all the cores. A long job's images run side by side in streams, which wait less for each other.
    """

    def __init__(self, compiled: Compiled, names: Sequence[str]) -> None:
        self._compiled, self._names, self._images = compiled, names, 0
        self.streams = min(compiled.settings["INFERENCE_NUM_THREADS"], MOST_STREAMS) or 1
        self.model = self._import(streams=1)

    def __call__(self, batch: np.ndarray) -> Outputs:
        self._images += len(batch)
        if min(len(batch), self.streams) == 1 or self._images <= IMAGES_THAT_REPAY_STREAMS:
            return self._named(self.model.infer_new_request(image[None]) for image in batch)
        requests = [self._in_streams.create_infer_request() for _ in batch]
        for request, image in zip(requests, batch, strict=True):
            request.start_async(image[None])
        return PendingOutputs(partial(self._gather, requests))

    def _gather(self, requests: list[Any]) -> Outputs:
        for request in requests:
            request.wait()
        return self._named(request.results for request in requests)

    def _named(self, results: Iterable[Any]) -> Outputs:
        columns = zip(*(result.to_tuple() for result in results), strict=True)
        return dict(zip(self._names, map(np.concatenate, columns), strict=False))

    @cached_property
    def _in_streams(self) -> Any:
        return self._import(self.streams)

    def _import(self, streams: int) -> Any:
        return core().import_model(self._compiled.exported, "CPU", self._compiled.settings | {"NUM_STREAMS": streams})


def as_backend(compiled: Compiled) -> Backend:
    run = ImageRunner(compiled, ("saliency", "weather", "severity"))
    _, height, width, _ = run.model.input().shape
    name = f"OpenVINO, {run.model.get_property('INFERENCE_PRECISION_HINT').get_type_name()}"
    return Backend(run, (height, width), compiled.weathers, batch_size=run.streams, name=name)
