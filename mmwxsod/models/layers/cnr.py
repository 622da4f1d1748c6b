"""The paper's basic unit, CNR: convolution, normalisation, ReLU."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.layers.folded_conv import FoldedConv
from mmwxsod.models.layers.sync_norm import sync_batch_norm


class CNR(nn.Sequential):
    norm: Any

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> None:
        conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding=kernel_size // 2)
        super().__init__(OrderedDict(conv=conv, norm=nn.BatchNorm2d(out_channels), relu=nn.ReLU(inplace=True)))

    def fused(self) -> nn.Module:
        return FoldedConv(self.conv, self.norm, self.norm.running_mean, self.norm.running_var)


class PooledBatchNorm(nn.BatchNorm1d):
    """BatchNorm after pooling. One image has no batch statistics, so it takes the running ones."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) == 1:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(x)


class LevelBatchNorm(nn.Module):
    """BatchNorm that pyramid levels share: one scale and shift, and `levels` rows of running statistics.

    Training normalises each level by its own batch statistics, so evaluation should too. With one row, as the
    authors have it, evaluation uses a blend of all levels.
    """

    running_mean: Tensor
    running_var: Tensor
    eps = 1e-5
    synchronized = False  # Whether training takes the statistics of all ranks, as SyncBatchNorm does

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(levels, channels))
        self.register_buffer("running_var", torch.ones(levels, channels))

    def forward(self, x: Tensor, level: int) -> Tensor:
        row = level % len(self.running_mean)
        if not self.training:
            return F.batch_norm(x, self.running_mean[row], self.running_var[row], self.weight, self.bias, eps=self.eps)
        # Autograd keeps the statistics that it is given, and a later level would change them under it.
        mean, var = self.running_mean[row].clone(), self.running_var[row].clone()
        if self.synchronized:
            x = sync_batch_norm(x, mean, var, self.weight, self.bias, self.eps)
        else:
            x = F.batch_norm(x, mean, var, self.weight, self.bias, training=True, eps=self.eps)
        self.running_mean[row], self.running_var[row] = mean, var
        return x

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        for key in (f"{prefix}running_mean", f"{prefix}running_var"):
            if key in state_dict and len(state_dict[key]) == 1:  # One row serves every level.
                state_dict[key] = state_dict[key].expand(len(self.running_mean), -1)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class SharedCNR(nn.Module):
    """A CNR that every pyramid level passes through."""

    def __init__(self, in_channels: int, out_channels: int, levels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, 3, padding=1)
        self.norm = LevelBatchNorm(out_channels, levels)

    def forward(self, x: Tensor, level: int) -> Tensor:
        return self.norm(self.conv(x), level).relu_()

    def fused(self) -> nn.Module:
        statistics = zip(self.norm.running_mean, self.norm.running_var, strict=True)
        return _PerLevel(FoldedConv(self.conv, self.norm, mean, var) for mean, var in statistics)


class _PerLevel(nn.ModuleList):
    def forward(self, x: Tensor, level: int) -> Tensor:
        return self[level % len(self)](x)
