"""Running a tensor function as fast as its job deserves."""

import warnings
from typing import Any

import torch
from torch import Tensor

from mmwxsod.runtime.allocator import keep_freed_memory
from mmwxsod.runtime.graphs import Function, Graphed

# Compiling takes a minute for inference and three for training. It saves about 0.5 and 2 ms an image on a large GPU.
IMAGES_THAT_REPAY_COMPILING = 100_000


def repays_compiling(device: torch.device, images: int) -> bool:
    return device.type == "cuda" and images >= IMAGES_THAT_REPAY_COMPILING


def compiled_once(function: Function) -> Function:
    """`function`, compiled for the shapes of its first call. Others, such as a last short batch, run uncompiled."""
    compiled: dict[Any, Function] = {}

    def run(*tensors: Tensor) -> dict[str, Tensor]:
        shapes = tuple(tensor.shape for tensor in tensors)
        if not compiled:
            compiled[shapes] = torch.compile(function, dynamic=False)
        try:
            return compiled.get(shapes, function)(*tensors)
        except torch._dynamo.exc.TorchDynamoException as error:  # Such as a machine with no C compiler
            warnings.warn(f"Compiling failed, so this run goes on without it: {error}", stacklevel=1)
            compiled[shapes] = function
            return function(*tensors)

    return run


def accelerate(function: Function, compile: bool = False) -> Function:
    """An inference function without gradients, replayed as a graph on CUDA."""
    graphed = Graphed(compiled_once(function) if compile else function)

    @torch.no_grad()
    def run(*tensors: Tensor) -> dict[str, Tensor]:
        if tensors[0].is_cpu:
            keep_freed_memory()
        return graphed(*tensors)

    return run
