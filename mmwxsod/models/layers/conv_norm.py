"""The unit that the compared methods are built from."""

from collections import OrderedDict
from collections.abc import Callable

from torch import nn


class ConvNorm(nn.Sequential):
    """A convolution that keeps the size (over `stride`), BatchNorm, and `act` unless that is None."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | tuple[int, int] = 3,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = False,
        act: Callable[[], nn.Module] | None = nn.ReLU,
    ) -> None:
        height, width = (kernel_size, kernel_size) if isinstance(kernel_size, int) else kernel_size
        padding = dilation * (height // 2), dilation * (width // 2)
        conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias)
        super().__init__(OrderedDict(conv=conv, norm=nn.BatchNorm2d(out_channels), act=act() if act else nn.Identity()))
