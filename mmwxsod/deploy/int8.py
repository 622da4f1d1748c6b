"""Quantising an ONNX graph's large layers to INT8, as standard QuantizeLinear and DequantizeLinear pairs.

Only the large Linears and 3x3 convolutions are quantised. They are most of the work, and the thin layers around them
would lose far more accuracy than they save time. A few channels of a transformer's activations are a hundred times the
rest, so half of each channel's scale first moves into the weights (SmoothQuant: Xiao et al., ICML 2023).
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mmwxsod.deploy.onnx_runtime import session_of

NARROWEST = 64  # channels, in and out
LARGEST_WEIGHT = 127


class Layer(NamedTuple):
    node: onnx.NodeProto
    weight: np.ndarray  # a Conv's (out, in, 3, 3), or a MatMul's (in, out)
    is_conv: bool


def quantize(model: onnx.ModelProto, pixels: np.ndarray) -> int:
    """Rewrite `model` in place, with ranges from the photos `pixels` (N, H, W, 3). Returns how many layers changed."""
    graph, layers = model.graph, list(_large_layers(model.graph))
    ranges = _ranges(model, layers, pixels) if layers else []
    before = {layer.node.output[0]: _rewrite(graph, layer, *both) for layer, both in zip(layers, ranges, strict=True)}
    nodes = [new for node in graph.node for new in (*before.get(node.output[0], ()), node)]
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):  # The fp32 weights have lost their readers.
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, tensors))
    return len(layers)


def _large_layers(graph: onnx.GraphProto) -> Iterator[Layer]:
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Transpose" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]].transpose(attributes.get("perm"))
        if node.op_type in ("Conv", "MatMul") and (weight := constants.get(node.input[1])) is not None:
            is_conv = node.op_type == "Conv"
            is_plain = weight.shape[2:] == (3, 3) and attributes.get("group", 1) == 1 if is_conv else weight.ndim == 2
            # A matrix that is mostly zeros was not learnt: it interpolates.
            if is_plain and min(weight.shape[:2]) >= NARROWEST and np.count_nonzero(weight) > weight.size / 2:
                yield Layer(node, weight, is_conv)


def _ranges(model: onnx.ModelProto, layers: list[Layer], pixels: np.ndarray) -> list[np.ndarray]:
    """For each layer (2, N, channels): the least and the greatest value of its input, in each photo and channel."""
    names = list(dict.fromkeys(layer.node.input[0] for layer in layers))
    probed = copy.deepcopy(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = session_of(probed)
    ranges: list[list[np.ndarray]] = [[] for _ in layers]
    for photo in pixels:
        values = dict(zip(names, session.run(names, {"pixels": photo[None]}), strict=True))
        for layer, found in zip(layers, ranges, strict=True):
            x = values[layer.node.input[0]]
            others = (0, 2, 3) if layer.is_conv else tuple(range(x.ndim - 1))
            found.append(np.stack([x.min(others), x.max(others)]))
    return [np.stack(found, axis=1) for found in ranges]


def _rewrite(graph: onnx.GraphProto, layer: Layer, lows: np.ndarray, highs: np.ndarray) -> list[onnx.NodeProto]:
    """Point the layer at a quantised input and weights. Returns the nodes that make those."""
    node = layer.node
    nodes: list[onnx.NodeProto] = []

    def constant(name: str, value: np.ndarray) -> str:
        graph.initializer.append(numpy_helper.from_array(value, name := f"{node.output[0]}.{name}"))
        return name

    def apply(kind: str, *inputs: str, axis: int | None = None) -> str:
        nodes.append(helper.make_node(kind, inputs, [name := f"{node.output[0]}.{len(nodes)}"], name, axis=axis))
        return name

    x, weight, out_axis = node.input[0], layer.weight, 0 if layer.is_conv else 1
    if not layer.is_conv:
        smoothing = np.sqrt(_positive(np.maximum(-lows, highs).max(0)) / _positive(np.abs(weight).max(1)))
        x = apply("Mul", x, constant("smoothing", 1 / smoothing))
        weight, lows, highs = weight * smoothing[:, None], lows / smoothing, highs / smoothing

    low, high = (
        min(lows.min(1).mean(), 0),
        max(highs.max(1).mean(), 0),
    )  # A mean, so that one outlier is clipped.
    step = np.float32(max(high - low, 1e-6) / 255)
    grid = constant("step", np.array(step)), constant("zero", np.array(round(-low / step), np.uint8))
    node.input[0] = apply("DequantizeLinear", apply("QuantizeLinear", x, *grid), *grid)

    others = tuple(axis for axis in range(weight.ndim) if axis != out_axis)
    steps = _positive(np.abs(weight).max(others, keepdims=True)) / LARGEST_WEIGHT
    stored = constant("weight", np.rint(weight / steps).astype(np.int8)), constant("steps", steps.ravel())
    node.input[1] = apply("DequantizeLinear", *stored, constant("zeros", np.zeros(steps.size, np.int8)), axis=out_axis)
    return nodes


def _positive(magnitudes: np.ndarray) -> np.ndarray:
    """A dead channel would divide by zero."""
    return np.maximum(magnitudes, 1e-4 * magnitudes.max() + 1e-12)
