"""A dilated convolution that a CPU trains rightly.

In bf16 with channels-last, oneDNN (torch 2.14) gets the weight gradient of a dilated convolution with narrow groups
wrong: it gives large errors, NaN or a crash. So a CPU is never asked for that gradient.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def has_narrow_dilated_groups(module: nn.Module) -> bool:
    """Whether it is a convolution of the kind that oneDNN trains wrongly. Groups of 16 channels are right."""
    if not isinstance(module, nn.Conv2d) or module.groups == 1 or max(module.dilation) == 1:
        return False
    return min(module.in_channels, module.out_channels) // module.groups < 16


class DilatedConv(nn.Conv2d):
    """A square dilated convolution of stride 1 that keeps the size.

    With dilation d, a pixel meets only those a multiple of d away. So the map is d x d interleaved grids, each under a
    plain convolution. A CPU trains narrow groups that way; everything else takes the usual kernel.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (has_narrow_dilated_groups(self) and x.is_cpu and torch.is_grad_enabled()):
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
