"""A convolution of a resized map, computed without building that map.

Resizing and convolving are both linear. With the kernel's taps `W_ij`,
`conv(up(x)) = sum_ij A_i (W_ij x) B_j^T + bias`, where `A_i` and `B_j` are the row and column interpolation matrices,
shifted by the tap and zero past the border. So the channels are mixed at low resolution, and two small matrix
products do the rest. The result is exact, in training too, and the weights are an ordinary convolution's.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.layers.resize import interpolation_matrix


class UpsampledConv(nn.Conv2d):
    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 3, mode: str = "bilinear") -> None:
        super().__init__(in_channels, out_channels, kernel_size, padding=kernel_size // 2)
        self.mode = mode

    def forward(self, x: Tensor, sizes: Sequence[Sequence[int]]) -> list[Tensor]:  # type: ignore[override]
        """`conv(resize(x, size))` for each (H, W) of `sizes`, channels-last."""
        assert self.bias is not None
        height, width = x.shape[2:]
        k, channels = self.kernel_size[0], self.out_channels
        # The centre tap never meets the padding and its interpolation weights sum to 1, so it can carry the bias.
        bias = F.pad(self.bias[:, None], (k * k // 2, k * k // 2)).flatten()
        taps = F.linear(x.permute(0, 2, 3, 1), self.weight.permute(0, 2, 3, 1).flatten(0, 2), bias)
        taps = taps.unflatten(3, (channels, k, k)).permute(0, 1, 4, 2, 5, 3)  # (B, h, i, w, j, C)
        taps = taps.reshape(-1, width * k, channels)
        outputs = []
        for new_height, new_width in sizes:
            if channels == 1 and taps.is_cpu:  # One product: a CPU is slow at a batch of matrix-vector ones.
                wide = F.linear(taps[:, :, 0], self._interpolation(width, new_width, taps))
            else:
                wide = self._interpolation(width, new_width, taps) @ taps  # (B h i, W, C)
            full = self._interpolation(height, new_height, taps) @ wide.reshape(-1, height * k, new_width * channels)
            outputs.append(full.unflatten(2, (new_width, channels)).permute(0, 3, 1, 2))
        return outputs

    def _interpolation(self, old: int, new: int, like: Tensor) -> Tensor:
        """(new, old * k): how much of each source position reaches each output through each tap."""
        k = self.kernel_size[0]
        matrix = F.pad(interpolation_matrix(old, new, like, self.mode), (0, 0, k // 2, k // 2))
        return torch.stack([matrix[tap : tap + new] for tap in range(k)], dim=2).flatten(1).to(like.dtype)
