"""Convolutions for networks made of many small grouped ones, which a CPU would otherwise run slowly or wrongly.

In bf16 with channels-last, oneDNN (torch 2.14) gets the weight gradient of a dilated convolution with narrow groups
wrong: it gives large errors, NaN or a crash. So a CPU is never asked for that gradient.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.onednn import suits_onednn

Activation = Callable[[], nn.Module] | None
RELU = partial(nn.ReLU, inplace=True)
WIDEST_FAST_PADDING = 6  # of oneDNN's depthwise kernel, left and right. Its fallback is up to 8 times slower.


class DilatedConv(nn.Conv2d):
    """A square dilated convolution of stride 1 that keeps the size.

    With dilation d, a pixel meets only those a multiple of d away. So the map is d x d interleaved grids, each under a
    plain convolution. Training on a CPU computes it that way; everything else takes the usual kernel.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and torch.is_grad_enabled() and self.weight.requires_grad):
            return super().forward(x)
        d, (height, width) = self.dilation[0], x.shape[2:]
        x = x.permute(0, 2, 3, 1)  # With the channels last in every step, the gradients come back that way too.
        if height % d or width % d:
            x = F.pad(x, (0, 0, 0, -width % d, 0, -height % d))
        x = x.unflatten(2, (-1, d)).unflatten(1, (-1, d)).permute(0, 2, 4, 1, 3, 5)  # (B, d, d, H / d, W / d, C)
        x = x.flatten(0, 2).permute(0, 3, 1, 2)
        x = F.conv2d(x, self.weight, self.bias, padding=self.kernel_size[0] // 2, groups=self.groups)
        x = x.permute(0, 2, 3, 1).unflatten(0, (-1, d, d)).permute(0, 3, 1, 4, 2, 5)  # (B, H / d, d, W / d, d, C)
        return x.flatten(3, 4).flatten(1, 2)[:, :height, :width].contiguous().permute(0, 3, 1, 2)


class GroupedConvNorm(ConvNorm):
    """A square `ConvNorm` that is safe to dilate in groups, and that folds to one kernel with its ReLU."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = False,
        act: Activation = RELU,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, dilation, groups, bias, act)
        if dilation > 1:
            if stride > 1:
                raise ValueError("A GroupedConvNorm takes a stride or a dilation, not both.")
            padding = dilation * (kernel_size // 2)
            self.conv = DilatedConv(in_channels, out_channels, kernel_size, 1, padding, dilation, groups, bias)

    def fused(self) -> nn.Module:
        return FoldedConv(*self)


class FoldedConv(nn.Module):
    """A `GroupedConvNorm` as inference runs it. On a CPU its weights are packed once, on the first call."""

    def __init__(self, conv: Any, norm: Any, act: nn.Module) -> None:
        super().__init__()
        self.stride, self.padding, self.dilation, self.groups = conv.stride, conv.padding, conv.dilation, conv.groups
        self.weight, self.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        self.act = act
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if not suits_onednn(x):
            return self.act(F.conv2d(x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups))
        top, left = self.padding
        if left > WIDEST_FAST_PADDING:
            x, left = F.pad(x, (left, left)), 0
        geometry = (top, left), self.stride, self.dilation, self.groups
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, x.shape)
        convolve = partial(torch.ops.mkldnn._convolution_pointwise, x, self.packed, self.bias, *geometry)
        return convolve("relu", [], "") if type(self.act) is nn.ReLU else self.act(convolve("none", [], ""))


def separable(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 3,
    stride: int = 1,
    dilation: int = 1,
    act: Activation = RELU,
) -> nn.Sequential:
    """A depthwise convolution with a ReLU, then a pointwise one with `act`."""
    depthwise = GroupedConvNorm(in_channels, in_channels, kernel_size, stride, dilation, groups=in_channels)
    return nn.Sequential(depthwise, GroupedConvNorm(in_channels, out_channels, 1, act=act))
