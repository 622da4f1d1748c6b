"""Converting a torch network for OpenVINO, and checking that it still computes the same."""

import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.deploy.openvino_runtime import Compiled, ImageRunner, compile_model, openvino
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.graphs import Function
from mmwxsod.synthesis.scenes import draw_scene

# Of the mean difference from torch's fp32. They catch a wrong graph, which is far beyond either.
TOLERANCE, HALF_TOLERANCE = 1e-4, 0.1


class ConversionError(Exception):
    """Its text says why the network must stay in torch."""


def convert_model(model: nn.Module, size: Sequence[int], precision: str) -> Compiled:
    """A segmentor, from pixels of that (H, W) to probabilities. It is folded in place."""
    network = SaliencyNetwork(model)
    pixels = torch.from_numpy(draw_scene(size[0], size[1], np.random.default_rng(0))[0][None])
    return convert(network, pixels, precision)._replace(weathers=network.weathers)


def converted_once(model: WFANet, fallback: Function, log: Callable[[str], object]) -> Function:
    """An fp32 `model.infer`, converted for the image size of its first call. Other sizes go to `fallback`."""
    versions: dict[torch.Size, Function] = {}

    def run(inputs: Tensor) -> dict[str, Tensor]:
        size = inputs.shape[1:]
        if not versions:
            try:
                compiled = convert(_Logits(model), inputs[:1].contiguous(), "auto")
                function = ImageRunner(compiled, ("seg", "weather", "severity"))
                versions[size] = lambda x: {name: torch.from_numpy(y) for name, y in function(x.numpy()).items()}
                log(f"Images of {size[2]}x{size[1]} run on OpenVINO.")
            except ConversionError as error:
                versions[size] = fallback
                log(f"It stays in torch, because {error}.")
        return versions.get(size, fallback)(inputs)

    return run


class _Logits(nn.Module):
    def __init__(self, model: WFANet) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor) -> dict[str, Tensor]:
        return self.model.infer(inputs)


@torch.no_grad()
def convert(network: nn.Module, example: Tensor, precision: str) -> Compiled:
    """Compile an fp32 `network`, which takes one image like `example` and gives a dict."""
    other = (example.flip(2) / 2).to(example.dtype)  # Tracing fixes each choice that depended on the example.
    expected = {name: output.numpy() for name, output in network(other).items()}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Tracing warns of every shape that it fixes.
            model = _traced(network, example)
        compiled = compile_model(model, precision)
        found = dict(ImageRunner(compiled, list(expected))(other.numpy()))
    except Exception as error:  # torch's tracer and OpenVINO's front end each refuse in many ways.
        raise ConversionError(f"OpenVINO cannot convert it ({type(error).__name__})") from error
    tolerance = TOLERANCE if compiled.settings["INFERENCE_PRECISION_HINT"] == "f32" else HALF_TOLERANCE
    for name, wanted in expected.items():
        if not np.abs(found[name] - wanted).mean() <= tolerance * max(np.abs(wanted).mean(), 1):
            raise ConversionError(f"OpenVINO gives another {name}")
    return compiled


def _traced(network: nn.Module, example: Tensor) -> Any:
    """As `openvino.convert_model`, which would send usage events if the user's program had imported OpenVINO first."""
    tracing = import_module("openvino.frontend.pytorch.ts_decoder")
    decoder = tracing.TorchScriptPythonDecoder(network, example_input=example, shared_memory=False)
    front_end = openvino.frontend.FrontEndManager().load_by_framework("pytorch")
    graph = front_end.load(decoder)  # It keeps no reference to the decoder.
    (place,) = graph.get_inputs()
    graph.set_partial_shape(place, openvino.PartialShape(list(example.shape)))
    graph.set_element_type(place, openvino.Type(example.numpy().dtype))
    return front_end.convert(graph)
