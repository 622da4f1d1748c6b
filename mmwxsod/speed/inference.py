"""The bare networks at 384x384, beside the paper's model computed the long way in eager fp32."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import torch

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.deploy.openvino_conversion import convert_model
from mmwxsod.deploy.openvino_runtime import as_backend
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.compiling import accelerate
from mmwxsod.runtime.precision import default_device, inference_dtype
from mmwxsod.speed.long_form import long_form
from mmwxsod.speed.timing import Row, alternate, peak_mib
from mmwxsod.zoo import SHIPPED_MODELS

BASELINE = "long form, fp32"


def run(quick: bool) -> Iterator[Row]:
    on_gpu = default_device().type == "cuda"
    for batch in (1, 32) if on_gpu else (1,):
        if not on_gpu:
            yield time_model("wfanet", batch, quick, precision="fp32")
        for name in ("wfanet", *(SHIPPED_MODELS[:1] if quick else SHIPPED_MODELS)):
            yield time_model(name, batch, quick)
    for name, batch in (("wfanet", 1), ("wfanet", 32), ("small", 32)) if on_gpu and not quick else ():
        yield time_model(name, batch, quick, compile=True)


def time_model(name: str, batch: int, quick: bool, precision: str = "auto", compile: bool = False) -> Row:
    device = default_device()
    torch.backends.cudnn.benchmark = True  # As the authors have it
    baseline = torch.no_grad()(_baseline().infer)
    theirs = partial(baseline, torch.randn(batch, 3, 384, 384, device=device))
    theirs()

    dtype = inference_dtype(precision, device)
    model, pixels = build_model(load_config(name)), torch.randint(256, (batch, 384, 384, 3), dtype=torch.uint8)
    network: Callable[[], object]
    if device.type == "cpu":
        backend = as_backend(convert_model(model, (384, 384), precision))
        network = lambda: dict(backend.run(pixels.numpy()))  # noqa: E731
    else:
        network = partial(accelerate(SaliencyNetwork(model, dtype).to(device), compile), pixels.to(device))
    calls = 10 if device.type == "cuda" or name == "lite" else 1  # Back to back, as in a job

    def ours() -> None:
        for _ in range(calls):
            network()

    peak = peak_mib(ours)
    our_seconds, their_seconds = alternate(ours, theirs, repeats=1 if quick else 5)
    task = f"{name}, batch {batch}, {str(dtype).removeprefix('torch.')}{', compiled' * compile}"
    return Row(task, "images/s", batch * calls / our_seconds, batch / their_seconds, BASELINE, peak)


@cache
def _baseline() -> WFANet:
    return long_form(build_model(load_config("wfanet"))).eval().to(default_device())
