"""WFANet computed the long way, as its authors do: the baseline for speed, and the form whose MACs the paper counts."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.layers.upsampled_conv import UpsampledConv
from mmwxsod.models.wfanet import WFANet


class ResizeThenConv(nn.Module):
    def __init__(self, short: UpsampledConv) -> None:
        super().__init__()
        self.mode = short.mode
        self.conv = nn.Conv2d(short.in_channels, short.out_channels, short.kernel_size[0], padding="same")
        self.conv.weight, self.conv.bias = short.weight, short.bias

    def forward(self, x: Tensor, sizes: Sequence[Sequence[int]]) -> list[Tensor]:
        return [self.conv(F.interpolate(x, tuple(size), mode=self.mode, align_corners=False)) for size in sizes]


def long_form(model: WFANet) -> WFANet:
    """A copy of an unfolded `model` with the same outputs, in NCHW."""
    model = copy.deepcopy(model).to(memory_format=torch.contiguous_format)
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, UpsampledConv):
                setattr(parent, name, ResizeThenConv(child))
    return model
