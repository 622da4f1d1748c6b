"""Running a network in torch, without waiting for a GPU until the outputs are read."""

import os
import threading
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

from mmwxsod.checkpoint.description import Description
from mmwxsod.deploy.backend import Backend, Outputs, PendingOutputs
from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.compiling import accelerate, repays_compiling
from mmwxsod.runtime.precision import choose_device, inference_dtype
from mmwxsod.runtime.transfer import to_device, to_host


def torch_backend(
    model: nn.Module,
    description: Description,
    device: str | torch.device | None,
    precision: str,
    batch_size: int | None,
) -> Backend:
    device = choose_device(device, int(os.environ.get("LOCAL_RANK", 0)))
    network, size = SaliencyNetwork(model, inference_dtype(precision, device)), description["input_size"]
    # On a CPU, a batch only pushes the activations out of the cache.
    batch_size = (batch_size or (1 if device.type == "cpu" else 32)) if size else 1
    run, name = BatchRunner(network, device, batch_size), f"torch on {device}, {str(network.dtype).split('.')[1]}"
    return Backend(run, size, network.weathers, description["input_bounds"], batch_size, name, expect=run.expect)


class BatchRunner:
    """Any thread may use it. The network runs one batch at a time, because a CUDA graph has one set of buffers."""

    def __init__(self, network: SaliencyNetwork, device: torch.device, batch_size: int) -> None:
        self.network, self.device, self.batch_size = network.to(device), device, batch_size
        self._forward, self._is_compiled = accelerate(self.network, replay=network.is_folded), False
        self._lock = threading.Lock()

    def expect(self, images: int) -> None:
        """Compile the network if a job of this many images repays it."""
        if self.network.is_folded and not self._is_compiled and repays_compiling(self.device, images):
            self._forward, self._is_compiled = accelerate(self.network, compile=True), True

    def __call__(self, images: np.ndarray) -> Outputs:
        on_gpu = self.device.type == "cuda"
        # Each shape takes a graph of its own, so short batches are padded to a few. Rows never affect each other.
        rows = (
            min(n for n in (1, 8, 16, self.batch_size) if len(images) <= n <= self.batch_size)
            if on_gpu
            else len(images)
        )
        # cuDNN would round fp32 to TF32.
        exact = self.network.dtype == torch.float32
        with (
            self._lock,
            torch.cuda.device(self.device) if on_gpu else nullcontext(),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if exact else nullcontext(),
        ):
            # torch caches pinned blocks, and reuses none before its copy has ended.
            staged = torch.empty(rows, *images[0].shape, dtype=torch.uint8, pin_memory=on_gpu)
            staged.numpy()[: len(images)] = images
            try:
                outputs = self._forward(to_device(staged, self.device))
            except torch.cuda.OutOfMemoryError as error:
                raise MMWXSODError(f"{self.device} has no memory for {rows} images. Lower the batch size.") from error
            copy, count = to_host(outputs), len(images)
        return PendingOutputs(lambda: {name: output.numpy()[:count] for name, output in copy().items()})
