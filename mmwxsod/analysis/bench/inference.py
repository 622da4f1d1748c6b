"""The bare networks at 384x384, beside the paper's model computed the long way in eager fp32."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import torch

from mmwxsod.analysis.bench.long_form import long_form
from mmwxsod.analysis.bench.timing import Row, alternate, peak_mib
from mmwxsod.apis.config import build_model, load_config
from mmwxsod.deploy.accelerate import accelerate
from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.deploy.precision import default_device, inference_dtype
from mmwxsod.zoo import MODELS

BASELINE = "long form, fp32"


def run(quick: bool) -> Iterator[Row]:
    device = default_device()
    on_gpu = device.type == "cuda"
    torch.backends.cudnn.benchmark = True  # As the authors have it
    models = {name: build_model(load_config(name)).eval() for name in ("wfanet", *(MODELS[:1] if quick else MODELS))}
    baseline = torch.no_grad()(long_form(models["wfanet"]).to(device).infer)
    fastest = inference_dtype("auto", device)
    for batch in (1, 32) if on_gpu else (1,):
        pixels = torch.randint(256, (batch, 384, 384, 3), dtype=torch.uint8, device=device)
        theirs = partial(baseline, torch.randn(batch, 3, 384, 384, device=device))
        theirs()
        for name, model in models.items():
            dtypes = dict.fromkeys([fastest] if on_gpu or name != "wfanet" else [torch.float32, fastest])
            compiles = (False, True) if on_gpu and not quick and name in ("wfanet", "small") else (False,)
            for dtype, compile in ((dtype, compile) for dtype in dtypes for compile in compiles):
                network = SaliencyNetwork(copy.deepcopy(model), dtype).to(device)
                calls = 10 if on_gpu else 1  # Back to back, as in a job
                ours = partial(_repeat, partial(accelerate(network, compile), pixels), calls)
                peak = peak_mib(ours)
                our_seconds, their_seconds = alternate(ours, theirs, repeats=1 if quick else 5)
                task = f"{name}, batch {batch}, {str(dtype).removeprefix('torch.')}{', compiled' * compile}"
                yield Row(task, "images/s", batch * calls / our_seconds, batch / their_seconds, BASELINE, peak)


def _repeat(function: Callable[[], object], times: int) -> None:
    for _ in range(times):
        function()
