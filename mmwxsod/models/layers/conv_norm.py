"""The unit that the compared methods are built from, and the short stacks of it that they share."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from mmwxsod.models.layers.dilated_conv import DilatedConv
from mmwxsod.models.layers.folded_conv import FoldedConv

Activation = Callable[[], nn.Module] | None
RELU = partial(nn.ReLU, inplace=True)


class ConvNorm(nn.Sequential):
    """A convolution that keeps the size (over `stride`), BatchNorm, and `act` unless that is None."""

    conv: Any
    norm: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | tuple[int, int] = 3,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = False,
        act: Activation = RELU,
    ) -> None:
        height, width = (kernel_size, kernel_size) if isinstance(kernel_size, int) else kernel_size
        padding = dilation * (height // 2), dilation * (width // 2)
        kind = DilatedConv if dilation > 1 and stride == 1 and height == width else nn.Conv2d
        conv = kind(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias)
        super().__init__(OrderedDict(conv=conv, norm=nn.BatchNorm2d(out_channels), act=act() if act else nn.Identity()))

    def fused(self) -> nn.Module:
        return FoldedConv(self.conv, self.norm, self.norm.running_mean, self.norm.running_var, self[2])


def conv_stack(in_channels: int, channels: int, *kernel_sizes: int | tuple[int, int]) -> nn.Sequential:
    """A convolution, BatchNorm and ReLU for each of `kernel_sizes`."""
    return nn.Sequential(
        *(ConvNorm(channels if i else in_channels, channels, size) for i, size in enumerate(kernel_sizes))
    )


def separable(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 3,
    stride: int = 1,
    dilation: int = 1,
    act: Activation = RELU,
    inner_act: Activation = RELU,
) -> nn.Sequential:
    """A depthwise convolution with `inner_act`, then a pointwise one with `act`. Each has BatchNorm."""
    depthwise = ConvNorm(in_channels, in_channels, kernel_size, stride, dilation, groups=in_channels, act=inner_act)
    return nn.Sequential(depthwise, ConvNorm(in_channels, out_channels, 1, act=act))
