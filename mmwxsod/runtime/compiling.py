"""Compiles a tensor function and replays it as a CUDA graph."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mmwxsod.runtime.graphs import Function, Graphed

# Compiling takes a minute for inference and three for training. It saves about 0.5 and 2 ms an image on a large GPU.
IMAGES_THAT_REPAY_COMPILING = 100_000


def repays_compiling(device: torch.device, images: int) -> bool:
    return device.type == "cuda" and images >= IMAGES_THAT_REPAY_COMPILING


def compiled_once(function: Function, finish: Callable[[Any], dict[str, Tensor]] = dict) -> Function:
    """`finish(function(...))`, with `function` compiled for the shapes of its first call.

    Other shapes, such as a last short batch, run uncompiled. So does everything if compiling fails. A backward pass is
    compiled when it first runs, so it belongs in `finish`.
    """
    versions: dict[Any, Function] = {}

    def run(*arguments: Any) -> dict[str, Tensor]:
        shapes = tuple(argument.shape for argument in arguments if isinstance(argument, Tensor))
        if not versions:
            try:
                versions[shapes] = torch.compile(function, dynamic=False)
                return finish(versions[shapes](*arguments))
            except Exception as error:  # torch refuses in many ways. A fault of the function's own comes again below.
                warnings.warn(f"Compiling failed, so this run goes on without it: {error}", stacklevel=1)
                versions[shapes] = function
        return finish(versions.get(shapes, function)(*arguments))

    return run


def accelerate(function: Function, compile: bool = False, replay: bool = True) -> Function:
    """An inference function without gradients. With `replay` it is a graph on CUDA, which runs none of its Python."""
    return torch.no_grad()(Graphed(compiled_once(function) if compile else function) if replay else function)
