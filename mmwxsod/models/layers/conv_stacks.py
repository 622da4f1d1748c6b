"""Short stacks of convolutions that the light methods share."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.conv_relu import ConvReLU


class FoldingConvNorm(ConvNorm):
    """A `ConvNorm` that folds itself: also where it runs several times in a pass, and with its ReLU where it can."""

    def fused(self) -> nn.Module:
        conv: Any = self.conv
        norm: Any = self.norm
        act = self[2]
        if isinstance(act, nn.ReLU) and conv.groups == 1 and conv.dilation == (1, 1):
            return ConvReLU(conv, norm, norm.running_mean, norm.running_var)
        return nn.Sequential(fuse_conv_bn_eval(conv, norm), nn.ReLU(inplace=True) if isinstance(act, nn.ReLU) else act)


class DilatedDepthwiseConv(nn.Conv2d):
    """A dilated 3x3 depthwise convolution. A CPU has no fast kernel for its gradient, so there it trains as an
    undilated one on each of the interleaved grids that the dilation keeps apart.
    """

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__(channels, channels, 3, padding=dilation, dilation=dilation, groups=channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        d, (channels, height, width) = self.dilation[0], x.shape[1:]
        if not (self.training and x.is_cpu) or height % d or width % d:
            return super().forward(x)
        grids = x.reshape(-1, channels, height // d, d, width // d, d).permute(0, 3, 5, 2, 4, 1)  # (B, d, d, h, w, C)
        y = F.conv2d(grids.flatten(0, 2).permute(0, 3, 1, 2), self.weight, padding=1, groups=channels)
        y = y.permute(0, 2, 3, 1).unflatten(0, (-1, d, d)).permute(0, 3, 1, 4, 2, 5)  # (B, h, d, w, d, C)
        return y.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


def conv_stack(in_channels: int, channels: int, *kernel_sizes: int | tuple[int, int]) -> nn.Sequential:
    """A convolution, BatchNorm and ReLU for each of `kernel_sizes`."""
    return nn.Sequential(
        *(FoldingConvNorm(channels if i else in_channels, channels, size) for i, size in enumerate(kernel_sizes))
    )


def separable_conv(
    in_channels: int, out_channels: int, dilation: int = 1, act: Callable[[int], nn.Module] = lambda _: nn.ReLU()
) -> nn.Sequential:
    """A depthwise 3x3 convolution, then a 1x1 one. Each has BatchNorm, and the activation `act(its width)`."""
    depthwise = FoldingConvNorm(in_channels, in_channels, groups=in_channels, act=lambda: act(in_channels))
    if dilation > 1:
        depthwise.conv = DilatedDepthwiseConv(in_channels, dilation)
    return nn.Sequential(depthwise, FoldingConvNorm(in_channels, out_channels, 1, act=lambda: act(out_channels)))
