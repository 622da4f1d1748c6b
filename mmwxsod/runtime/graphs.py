"""CUDA graphs. WFANet is thousands of small kernels, and Python launches them more slowly than a GPU runs them."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

Function = Callable[..., dict[str, Tensor]]

_ONE_AT_A_TIME = threading.Lock()  # A process can record one graph at a time, and has one switch to watch for waits.


class _Calls(threading.local):
    """Each thread warms up for itself: cuBLAS makes a thread's handle on first use, which would end a recording."""

    def __init__(self) -> None:
        self.counts: Counter[Any] = Counter()


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: dict[str, Tensor]


class Graphed:
    """Calls `function(*tensors)`; from a thread's third call with the same shapes, by replaying its kernels.

    Every call has the function's effect exactly once. One that waits for the device, as `.item()` does, cannot be
    recorded and keeps running directly, as everything does off CUDA.
    """

    max_recordings = 4  # Each holds its activations' memory.

    def __init__(self, function: Function) -> None:
        self.function = function
        self.calls = _Calls()
        self.recordable: set[Any] = set()
        self.recordings: dict[Any, _Recording] = {}
        self.stream: torch.cuda.Stream | None = None

    def __call__(self, *tensors: Tensor) -> dict[str, Tensor]:
        if not tensors[0].is_cuda:
            return self.function(*tensors)
        shapes = tuple(tensor.shape for tensor in tensors)
        with torch.cuda.device(tensors[0].device):
            if shapes not in self.recordings:
                with _ONE_AT_A_TIME:
                    self.calls.counts[shapes] += 1
                    is_warm = self.calls.counts[shapes] > 2 and shapes in self.recordable
                    if not is_warm or len(self.recordings) == self.max_recordings:
                        return self._warm_up(shapes, tensors)
                    self.recordings[shapes] = self._record(tensors)
            graph, inputs, outputs = self.recordings[shapes]
            for static, tensor in zip(inputs, tensors, strict=True):
                static.copy_(tensor)
            graph.replay()
            return {name: output.clone() for name, output in outputs.items()}  # The next replay overwrites them.

    def _warm_up(self, shapes: Any, tensors: tuple[Tensor, ...]) -> dict[str, Tensor]:
        """Libraries tune and allocate on their first call, per stream, so use the stream that will be recorded."""
        self.stream = self.stream or torch.cuda.Stream()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            outputs = self._watch(shapes, tensors) if self.calls.counts[shapes] == 2 else self.function(*tensors)
        torch.cuda.current_stream().wait_stream(self.stream)
        return outputs

    def _watch(self, shapes: Any, tensors: tuple[Tensor, ...]) -> dict[str, Tensor]:
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                outputs = self.function(*tensors)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        if not any("called a synchronizing" in str(warning.message) for warning in caught):
            self.recordable.add(shapes)
        return outputs

    def _record(self, tensors: tuple[Tensor, ...]) -> _Recording:
        graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]
        # Other threads may pin memory or wait for copies meanwhile.
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            outputs = self.function(*inputs)
        return _Recording(graph, inputs, outputs)
