"""MEANet: every level predicts the object's edges and attends to them, and the top levels guide the decoder.

At each level a cascade of ever wider convolutions gathers context. A branch predicts edges from it, under its own
loss, and these join the spatial attention. On the way down, the coarsest levels multiply the features, so that detail
is kept where the object is.

"MEANet: An Effective and Lightweight Solution for Salient Object Detection in Optical Remote Sensing Images", ESWA,
2023.
"""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.images import IGNORE_INDEX
from mmwxsod.models.heads.corner_aligned_head import CornerAlignedHead, align
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig
from mmwxsod.models.layers.attention_gates import ChannelGate, SpatialGate
from mmwxsod.models.layers.conv_norm import ConvNorm, conv_stack
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.losses import SaliencyBCELoss
from mmwxsod.structures import Batch, Samples


def sobel_edges(masks: Tensor) -> Tensor:
    """Labels (B, H, W): 1 where a mask's Sobel magnitude exceeds 1.5, and none next to a pixel that has none."""
    padded = F.pad(masks[:, None].float(), (1, 1, 1, 1), mode="replicate")[:, 0]
    across, down = padded[:, :, 2:] - padded[:, :, :-2], padded[:, 2:] - padded[:, :-2]
    dx = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    dy = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    unknown = F.max_pool2d(padded[:, None], 3, stride=1)[:, 0] == IGNORE_INDEX
    return (dx * dx + dy * dy > 1.5**2).long().masked_fill(unknown, IGNORE_INDEX)


def scorer(channels: int) -> nn.Sequential:
    return nn.Sequential(ConvNorm(channels, channels), nn.Conv2d(channels, 1, 1))


class EdgeAttention(nn.Module):
    """MEA: returns a level with context at three scales and attention to its edges, and the logits of those edges."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        scales = 3, 5, 7
        self.dilated = nn.ModuleList(ConvNorm(channels, channels, dilation=k) for k in scales)
        self.strips = nn.ModuleList(conv_stack(channels, channels, 1, (1, k), (k, 1)) for k in scales)
        self.merge = nn.ModuleList(ConvNorm(2 * channels, channels) for _ in scales)
        self.mix = ConvNorm(channels, channels, 1)
        self.object_channels, self.edge_channels = ChannelGate(channels, 2), ChannelGate(channels, 2)
        self.spatial = SpatialGate()
        self.edge_score = scorer(channels)
        self.refine = conv_stack(channels, channels, 3, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        total = x  # Each scale's result, and the module's, has all the earlier ones added.
        for dilated, strips, merge in zip(self.dilated, self.strips, self.merge, strict=True):
            x = merge(torch.cat([strips(x), dilated(x)], 1)) + total
            total = total + x
        x = self.mix(x)
        edges = self.edge_score(x * self.edge_channels(x).sigmoid())
        x = x * self.object_channels(x).sigmoid()
        return self.refine(x * (self.spatial(x).sigmoid() + edges.sigmoid())) + total, edges


class SemanticGuidance(nn.Module):
    """MSG: joins a level to the path from above. Each guide, times the guides before it, first strengthens both."""

    def __init__(self, channels: int, guided: bool) -> None:
        super().__init__()
        self.guided = nn.ModuleList(ConvNorm(channels, channels) for _ in range(2 * guided))
        self.merge = conv_stack(2 * channels, channels, 3, 1)

    def forward(self, a: Tensor, b: Tensor, guides: Sequence[Tensor]) -> Tensor:
        product = None
        for guide in guides:
            guide = resize(guide, a.shape[2:])
            product = guide if product is None else product * guide
            a, b = a + self.guided[0](product * a), b + self.guided[1](product * b)
        return self.merge(torch.cat([a, b], 1))


@MODELS.register_module()
class MEANetHead(CornerAlignedHead):
    """MEANet's decoder, on five levels at strides 2 to 32. It has four side maps, and an edge map at every level.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The width that every level is brought to.
        edge_weight: What each edge map's cross-entropy is multiplied by.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by, finest first. The default is 1.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 32,
        edge_weight: float = 1.0,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(in_channels, loss_decode, side_weights)
        self.reduce = nn.ModuleList(conv_stack(width, channels, 1, 3, 3) for width in in_channels)
        self.attend = nn.ModuleList(EdgeAttention(channels) for _ in range(5))
        self.double_size = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(channels, channels, 2, 2, bias=False), nn.BatchNorm2d(channels), nn.ReLU())
            for _ in range(4)
        )
        self.join = nn.ModuleList(SemanticGuidance(channels, guided=i < 3) for i in range(4))
        self.score = nn.ModuleList(scorer(channels) for _ in range(5))
        self.loss_edge = SaliencyBCELoss(loss_weight=edge_weight)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels, edges = zip(*(self.attend[i](self.reduce[i](x)) for i, x in enumerate(features)), strict=True)
        path = [levels[4]]  # coarsest first
        for i in (3, 2, 1, 0):
            height, width = levels[i].shape[2:]
            above = self.double_size[i](path[-1])[:, :, :height, :width]  # An odd side comes back one too long.
            pair = (levels[i], above) if i == 3 else (above, levels[i])
            path.append(self.join[i](*pair, guides=path[:-1][:2]))
        z, *sides = (score(x) for score, x in zip(self.score, reversed(path), strict=True))
        return {
            "saliency": align(z.float(), size),
            **{f"side{i}": side for i, side in enumerate(sides, 1)},
            **{f"edge{i}": edge for i, edge in enumerate(edges)},
        }

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        batch = Batch.of(data_samples)
        labels = sobel_edges(batch.masks)
        terms = [self.loss_edge(align(logits[f"edge{i}"].float(), labels.shape[1:]), labels) for i in range(5)]
        return {**super().loss_by_feat(logits, batch), "loss_edge": torch.stack(terms).sum()}
