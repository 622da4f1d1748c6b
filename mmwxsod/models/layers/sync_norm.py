"""BatchNorm with the statistics of all ranks."""

from typing import Any

import torch
from torch import Tensor


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _SumOverRanks.apply(*gradients)


def sync_batch_norm(x: Tensor, mean: Tensor, var: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """`F.batch_norm` in training, for (B, C, H, W). torch offers that across ranks only as a module."""
    exact, dims = x.float(), (0, 2, 3)
    count = _SumOverRanks.apply(exact.new_full((), x[:, 0].numel()))
    batch_mean = _SumOverRanks.apply(exact.sum(dims)) / count
    centred = exact - batch_mean[:, None, None]
    batch_var = _SumOverRanks.apply(centred.square().sum(dims)) / count
    with torch.no_grad():
        mean.lerp_(batch_mean, 0.1)
        var.lerp_(batch_var * count / (count - 1), 0.1)
    return (centred * (weight * (batch_var + eps).rsqrt())[:, None, None] + bias[:, None, None]).to(x.dtype)
