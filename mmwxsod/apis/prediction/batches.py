"""Running the network on batches, without waiting for a GPU until the outputs are needed."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np
import torch

from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.compiling import accelerate, repays_compiling
from mmwxsod.runtime.precision import default_device
from mmwxsod.runtime.transfer import to_device, to_host

Outputs = dict[str, np.ndarray]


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

    def start(self, images: Sequence[np.ndarray]) -> Callable[[], Outputs]:
        """Queue RGB uint8 images of one size. The result waits for the outputs, whose first rows are theirs."""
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
            np.stack(images, out=staged.numpy()[: len(images)])
            try:
                outputs = self._forward(to_device(staged, self.device))
            except torch.cuda.OutOfMemoryError as error:
                raise MMWXSODError(f"{self.device} has no memory for {rows} images. Lower the batch size.") from error
            pending_copy = to_host(outputs)
        return lambda: {name: output.numpy() for name, output in pending_copy().items()}


def choose_device(device: str | torch.device | None, local_rank: int = 0) -> torch.device:
    """By default a GPU if there is one, and under torchrun this process's own."""
    try:
        chosen = torch.device(device or default_device())
    except RuntimeError as error:
        raise MMWXSODError(f"The device is cpu, cuda or cuda:N, not {device!r}.") from error
    if chosen.type != "cuda":
        return chosen
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (chosen.index or 0) >= gpus:
        raise MMWXSODError(f"There is no {chosen}: torch sees {gpus} GPUs.")
    return torch.device("cuda", local_rank % gpus if chosen.index is None else chosen.index)
