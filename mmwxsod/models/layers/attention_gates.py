"""Channel and spatial attention in the manner of CBAM. Each returns logits, whose sigmoid scales the map."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ChannelGate(nn.Module):
    """(B, C, H, W) to (B, C, 1, 1): a bottleneck reads each channel's maximum and, if `with_mean`, its mean."""

    def __init__(self, channels: int, reduction: int, with_mean: bool = True) -> None:
        super().__init__()
        self.with_mean = with_mean
        hidden = channels // reduction
        self.bottleneck = nn.Sequential(
            nn.Conv2d(channels, hidden, 1, bias=False), nn.ReLU(), nn.Conv2d(hidden, channels, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU pooling is 15 times as fast as `amax`. On a GPU it would leave each channel to one thread.
        peak = F.max_pool2d(x, x.shape[2:]) if x.is_cpu else x.amax((2, 3), keepdim=True)
        z = self.bottleneck(peak)
        return z + self.bottleneck(x.mean((2, 3), keepdim=True)) if self.with_mean else z


class SpatialGate(nn.Module):
    """(B, C, H, W) to (B, 1, H, W): a convolution reads each pixel's maximum and, if `with_mean`, its mean."""

    def __init__(self, kernel_size: int = 7, with_mean: bool = True) -> None:
        super().__init__()
        self.with_mean = with_mean
        self.conv = nn.Conv2d(1 + with_mean, 1, kernel_size, padding=kernel_size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float() if x.is_cpu else x  # A CPU reduces a few channels much faster in fp32, copy included.
        summary = wide.amax(1, keepdim=True)
        if self.with_mean:
            summary = torch.cat([wide.mean(1, keepdim=True), summary], 1)
        return self.conv(summary.to(x.dtype))
