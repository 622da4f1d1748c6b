"""ICONet: find every salient object, and all of each, which its authors call integrity.

Three steps serve that. Kernels of different shapes make each level's features diverse. Channel attention stresses the
channels that respond to whole objects. And capsules check that the parts found so far agree on a whole.

Zhuge et al., "Salient Object Detection via Integrity Learning", IEEE TPAMI, 2022.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.capsules import POSE, EMRouting, PrimaryCapsules
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.energy_gate import EnergyGate
from mmwxsod.models.layers.resize import resize


class AsymmetricConv(nn.Module):
    """The sum of a square, a tall and a wide convolution, each with its norm. For inference they are one kernel."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.branches: Any = nn.ModuleList(
            ConvNorm(in_channels, channels, kernel, act=None) for kernel in ((3, 3), (3, 1), (1, 3))
        )

    def forward(self, x: Tensor) -> Tensor:
        square, tall, wide = (branch(x) for branch in self.branches)
        return square + tall + wide

    def fused(self) -> nn.Module:
        square, tall, wide = (fuse_conv_bn_eval(branch.conv, branch.norm) for branch in self.branches)
        square.weight.data += F.pad(tall.weight, (1, 1)) + F.pad(wide.weight, (0, 0, 1, 1))
        square.bias.data += tall.bias + wide.bias
        return square


class DiverseAggregation(nn.Module):
    """Narrows a level through a plain, an asymmetric and a dilated convolution side by side."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.asymmetric = AsymmetricConv(in_channels, channels)
        self.plain = nn.Conv2d(in_channels, channels, 3, padding=1)
        self.dilated = ConvNorm(in_channels, channels, dilation=2, bias=True, act=nn.PReLU)
        self.merge = ConvNorm(3 * channels, channels, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.plain(x), self.asymmetric(x), self.dilated(x)], dim=1))


class ChannelEnhancement(nn.Module):
    """Merges a level with the next finer one, if it is given, and reweights the channels.

    The paper merges in the coarser level too. The released code, and so the released weights, read the level itself
    in that place.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.merge, self.gate = ConvNorm(3 * channels, channels), EnergyGate(channels)

    def forward(self, level: Tensor, finer: Tensor | None = None) -> Tensor:
        finer = level if finer is None else resize(finer, level.shape[2:])
        return self.gate(self.merge(torch.cat([level, level, finer], dim=1)))


class Refinement(nn.Sequential):
    """Adds to a level what it has in common with the path from above."""

    def __init__(self, channels: int) -> None:
        super().__init__(nn.Conv2d(channels, channels, 1), ConvNorm(channels, channels, bias=True))

    def forward(self, level: Tensor, above: Tensor) -> Tensor:  # type: ignore[override]
        return level + super().forward(level * above)


@MODELS.register_module()
class ICONetHead(SaliencyHead):
    """ICONet's decoder. `side1` to `side3` come from its three coarser levels, coarsest first, `side4` from capsules.

    Args:
        in_channels: The widths of four feature maps, finest first. `WFANet` measures them.
        channels: The decoder's width.
        capsules: How many kinds of part, and of whole, there are.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 64,
        capsules: int = 8,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        self.aggregate = nn.ModuleList(DiverseAggregation(width, channels) for width in in_channels[::-1])
        self.enhance_coarse, self.enhance_fine = ChannelEnhancement(channels), ChannelEnhancement(channels)
        self.parts = PrimaryCapsules(3 * channels, channels, capsules, kernel_size=5)
        self.routing = EMRouting(capsules)
        self.wholes = nn.Sequential(nn.BatchNorm2d(capsules * POSE), ConvNorm(capsules * POSE, channels))
        self.verify = nn.ModuleList(ConvNorm(2 * channels, channels) for _ in range(3))
        self.refine = nn.ModuleList(Refinement(channels) for _ in range(3))
        self.classifiers = nn.ModuleDict(
            {name: nn.Conv2d(channels, 1, 3, padding=1) for name in ("side1", "side2", "side3", "saliency", "side4")}
        )
        for conv in self.modules():
            if isinstance(conv, nn.Conv2d):
                nn.init.kaiming_normal_(conv.weight)
                if conv.bias is not None:
                    nn.init.zeros_(conv.bias)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        x32, x16, x8, x4 = (block(x) for block, x in zip(self.aggregate, features[::-1], strict=True))  # by stride
        x32, x16 = self.enhance_coarse(x32), self.enhance_coarse(x16, x8)
        x8, x4 = self.enhance_fine(x8, x4), self.enhance_fine(x4)

        # Part-whole verification runs at stride 16 for all three levels, since routing is dear.
        grid = x16.shape[2:]
        levels = [resize(x32, grid), x16, resize(x8, grid)]
        _, poses = self.routing(*self.parts(torch.cat(levels, dim=1)))
        wholes = self.wholes(poses)
        guide = resize(wholes, grid)
        x32, x16, x8 = (verify(torch.cat([x, guide], dim=1)) for verify, x in zip(self.verify, levels, strict=True))

        x16 = self.refine[0](x16, x32)
        x8 = resize(self.refine[1](x8, x16), x4.shape[2:])
        outputs = x32, x16, x8, self.refine[2](x4, x8), wholes
        maps = {name: conv(x) for (name, conv), x in zip(self.classifiers.items(), outputs, strict=True)}
        return {**maps, "saliency": resize(maps["saliency"].float(), size)}
