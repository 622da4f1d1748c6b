"""Copies between the host and a GPU that do not stop to wait for it. Off CUDA they are ordinary copies."""

from collections.abc import Callable

import torch
from torch import Tensor

PendingCopy = Callable[[], dict[str, Tensor]]


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Only CUDA keeps the source alive until a queued copy ends. MPS would read freed memory."""
    if device.type == "cuda" and tensor.is_cpu:  # From pageable memory, the copy would wait for all queued work.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_host(tensors: dict[str, Tensor]) -> PendingCopy:
    """Queue the copies. The result, which any thread may call, waits for those alone and returns them."""
    copies = {name: tensor.to("cpu", non_blocking=tensor.is_cuda) for name, tensor in tensors.items()}
    gpus = {tensor.device for tensor in tensors.values() if tensor.is_cuda}
    events = [torch.cuda.current_stream(gpu).record_event() for gpu in gpus]

    def wait() -> dict[str, Tensor]:
        for event in events:
            event.synchronize()
        return copies

    return wait
