"""SAFINet: the decoder runs three times, and each pass corrects its spatial attention with the pass before.

Every level gathers context with a cascade of ever wider convolutions. Spatial attention then splits it into foreground
and background, which are convolved apart. The attention at stride 4 has seen both semantics and detail, so it is fed
back to the three coarser levels. The passes share their weights, and the finest level runs once, after the last.

The official code is at github.com/WangJianQin7/SAFINet.
"""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.heads.corner_aligned_head import CornerAlignedHead, align
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig
from mmwxsod.models.layers.attention_gates import ChannelGate, SpatialGate
from mmwxsod.models.layers.conv_norm import ConvNorm, conv_stack

PASSES = 3


class MultiscaleFusion(nn.Module):
    """MAF: four ever wider branches, each reading the sum of the earlier ones, and each gated pixel by pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv_stack(channels, channels, 1)])
        for k in (3, 5, 7):
            strips = conv_stack(channels, channels, 1, (1, k), (k, 1))
            self.branches.append(strips.append(ConvNorm(channels, channels, dilation=k)))
        self.gates = nn.ModuleList(nn.Conv2d(channels, 1, 1, bias=False) for _ in self.branches)
        self.merge = ConvNorm(4 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        total, scales = x, [self.branches[0](x)]
        for branch in self.branches[1:]:
            total = total + scales[-1]
            scales.append(branch(total))
        return x + self.merge(torch.cat([y * gate(y).sigmoid() for y, gate in zip(scales, self.gates, strict=True)], 1))


class Feedback(nn.Module):
    """A level's attention logits (B, 1, H, W), from its features and the logits that were fed back.

    The official code weights both by a softmax across the batch. Here that weight is 1, as it is for a lone image.
    """

    def __init__(self) -> None:
        super().__init__()
        self.gate = SpatialGate()
        self.smooth = conv_stack(1, 1, 3, 3)
        self.both, self.earlier = (nn.Conv2d(1, 1, 1, bias=False) for _ in range(2))

    def forward(self, x: Tensor, fed_back: Tensor) -> Tensor:
        fed_back = self.smooth(align(fed_back, x.shape[2:]))
        return self.both(self.gate(x) + fed_back) + self.earlier(2 * fed_back)


class Refinement(nn.Module):
    """FRAF: convolves a level's foreground and background apart. Returns it, and the attention logits that split it."""

    def __init__(self, channels: int, takes_feedback: bool) -> None:
        super().__init__()
        first, second = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        self.prepare = nn.Sequential(first, nn.ReLU(inplace=True), second)
        self.channel = ChannelGate(channels, 16)
        self.spatial = SpatialGate()
        self.feedback = Feedback() if takes_feedback else None
        self.foreground, self.background = ConvNorm(channels, channels), ConvNorm(channels, channels)
        self.merge = ConvNorm(2 * channels, channels)

    def forward(self, x: Tensor, fed_back: Tensor | None) -> tuple[Tensor, Tensor]:
        y = self.prepare(x)
        y = y * self.channel(y).sigmoid()
        z = self.spatial(y) if fed_back is None or self.feedback is None else self.feedback(y, fed_back)
        share = z.sigmoid()
        parts = [self.foreground(y * share), self.background(y * (1 - share))]
        return x + self.merge(torch.cat(parts, 1)), z


@MODELS.register_module()
class SAFINetHead(CornerAlignedHead):
    """SAFINet's iterated decoder, on five levels at strides 2 to 32. It has four side maps, from the last pass.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The width that every level is brought to, at least 16.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by, finest first. The default is 1.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 32,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(in_channels, loss_decode, side_weights)
        self.reduce = nn.ModuleList(conv_stack(width, channels, 1, 3, 3) for width in in_channels)
        self.fuse = nn.ModuleList(MultiscaleFusion(channels) for _ in range(5))
        self.refine = nn.ModuleList(Refinement(channels, takes_feedback=i > 1) for i in range(5))
        self.join = nn.ModuleList(ConvNorm(2 * channels, channels, 1) for _ in range(4))
        self.score = nn.ModuleList(nn.Conv2d(channels, 1, 3, padding=1) for _ in range(5))

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = [reduce(x) for reduce, x in zip(self.reduce, features, strict=True)]
        top, fed_back = self.fuse[4](levels[4]), None  # No feedback reaches this, so all passes share it.
        for _ in range(PASSES):
            path = [self.refine[4](top, fed_back)[0]]  # coarsest first
            for i in (3, 2, 1):
                x, attention = self._descend(i, levels[i], path[-1], fed_back)
                path.append(x)
            fed_back = attention
        path.append(self._descend(0, levels[0], path[-1], None)[0])
        z, *sides = (score(x) for score, x in zip(self.score, reversed(path), strict=True))
        return {"saliency": align(z.float(), size), **{f"side{i}": side for i, side in enumerate(sides, 1)}}

    def _descend(self, i: int, level: Tensor, above: Tensor, fed_back: Tensor | None) -> tuple[Tensor, Tensor]:
        x = self.join[i](torch.cat([level, align(above, level.shape[2:])], 1))
        return self.refine[i](self.fuse[i](x), fed_back)
