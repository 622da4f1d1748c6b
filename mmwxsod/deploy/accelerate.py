"""Running a tensor function as fast as its job deserves."""

from typing import Any

import torch
from torch import Tensor

from mmwxsod.deploy.graphs import Function, Graphed

# Compiling takes a minute for inference and three for training. It saves about 0.5 and 2 ms an image on a large GPU.
IMAGES_THAT_REPAY_COMPILING = 100_000


def repays_compiling(device: torch.device, images: int) -> bool:
    return device.type == "cuda" and images >= IMAGES_THAT_REPAY_COMPILING


def compiled_once(function: Function) -> Function:
    """`function`, compiled for the shapes of its first call. Others, such as a last short batch, run uncompiled."""
    compiled = torch.compile(function, dynamic=False)
    first: list[Any] = []

    def run(*tensors: Tensor) -> dict[str, Tensor]:
        shapes = [tensor.shape for tensor in tensors]
        if not first:
            first.extend(shapes)
        return (compiled if shapes == first else function)(*tensors)

    return run


def accelerate(function: Function, compile: bool = False) -> Function:
    """An inference function without gradients, replayed as a graph on CUDA."""
    return torch.no_grad()(Graphed(compiled_once(function) if compile else function).__call__)
