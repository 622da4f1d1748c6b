"""A trained model as an ONNX file that has been checked against torch."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmwxsod import __version__
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.checkpoint.sources import locate
from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.errors import MMWXSODError
from mmwxsod.synthesis.scenes import draw_scene
from mmwxsod.utils.files import PathLike, atomic_path, refuse_overwrite

TOLERANCE = 2e-3  # in probability: half a level of an 8-bit map
SIDES = range(32, 2049)
_USE_DYNAMO = torch.__version__ >= "2.6"  # torch's version compares as a version. Before, only tracing is dependable.


def export_onnx(
    model: PathLike,
    target: PathLike,
    size: Sequence[int] | None = None,
    backbones: PathLike | None = None,
    int8_photos: PathLike | None = None,
) -> float:
    """Write `SaliencyNetwork` for any batch of (H, W) `size`, in fp32. Returns its largest difference from torch.

    With a folder of `int8_photos`, it is then quantised, and the result is the mean difference of its maps from fp32's.
    """
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise MMWXSODError("Exporting needs ONNX: run `pip install onnx onnxruntime onnxscript`.")
    import onnx

    from mmwxsod.deploy.int8_export import choose_photos, write_int8
    from mmwxsod.deploy.onnx_runtime import session_of

    refuse_overwrite(target, locate(model))
    if Path(target).suffix != ".onnx":
        raise MMWXSODError(f"The name {target} must end in .onnx.")
    photos = choose_photos(int8_photos) if int8_photos is not None else None
    loaded, description = load_model(model, backbones)
    size = size or description["input_size"]
    if not size or not all(side in SIDES for side in size):
        raise MMWXSODError(f"Give the input size, with sides from {SIDES[0]} to {SIDES[-1]}.")
    network, rng = SaliencyNetwork(loaded), np.random.default_rng(0)
    pixels = torch.from_numpy(np.stack([draw_scene(size[0], size[1], rng)[0] for _ in range(3)]))
    with torch.no_grad():
        expected = {name: output.numpy() for name, output in network(pixels).items()}
    with atomic_path(target) as partial:
        _convert(network, pixels[:2], list(expected), partial)  # An example of one image would fix the batch.
        proto = onnx.load(partial)
        for node in proto.graph.node:  # The exporter notes the source of each, with this machine's paths.
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
        onnx.helper.set_model_props(proto, {"mmwxsod": __version__, "weathers": json.dumps(network.weathers)})
        onnx.save(proto, partial)
        difference = _difference(session_of(proto), pixels.numpy(), expected)
        if not difference <= TOLERANCE:
            raise MMWXSODError(f"{target} was not written: under ONNX Runtime it is {difference:.1e} off torch.")
        if photos:
            difference = write_int8(partial, photos, (size[0], size[1]), target)
    return difference


def _convert(network: SaliencyNetwork, example: torch.Tensor, outputs: list[str], path: Path) -> None:
    options: dict[str, Any] = {"opset_version": 17, "dynamic_axes": {x: {0: "batch"} for x in ("pixels", *outputs)}}
    if _USE_DYNAMO:
        options = {"dynamo": True, "external_data": False, "dynamic_shapes": ({0: torch.export.Dim("batch")},)}
    try:
        torch.onnx.export(
            network, (example,), str(path), input_names=["pixels"], output_names=outputs, verbose=False, **options
        )
    except (RuntimeError, TypeError) as error:
        raise MMWXSODError(f"torch cannot export this model at this size: {error}") from error


def _difference(session: Any, pixels: np.ndarray, expected: dict[str, np.ndarray]) -> float:
    """At batches of one and of all, neither of which the exporter saw."""
    differences = [
        np.abs(found - wanted[:count]).max()
        for count in (1, len(pixels))
        for found, wanted in zip(
            session.run(list(expected), {"pixels": pixels[:count]}), expected.values(), strict=True
        )
    ]
    return float(np.max(differences))
