"""CorrNet: the correlation of the two top levels locates the object, and the fine levels then draw it.

The backbone is VGG-16 with its last two stages, which hold most of its weights, made separable. Every position of
either top level attends to all of the other's, which gives a coarse map. That map strengthens the third level, and a
decoder of dilated separable convolutions adds the two finest levels, each under channel and spatial attention.

Li et al., "Lightweight Salient Object Detection in Optical Remote Sensing Images via Feature Correlation", IEEE TGRS,
2022.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.heads.corner_aligned_head import CornerAlignedHead, align
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig
from mmwxsod.models.layers.attention_gates import ChannelGate, SpatialGate
from mmwxsod.models.layers.conv_norm import ConvNorm, separable


@MODELS.register_module()
class SeparableVGG(TimmBackbone):
    """Three stages of VGG-16 under new BatchNorms, then two new separable stages. The strides are 1 to 16.

    Args:
        model_name: timm's name for the VGG-16, without BatchNorm, whose first seven convolutions it starts from.
        pretrained: As for `TimmBackbone`.
        init_cfg: Refused, as by `TimmBackbone`.
    """

    def _create(self, **weights: Any) -> nn.Module:
        if weights["pretrained"]:
            return super()._create(**weights)
        stages: Any = nn.ModuleList()
        for widths in (3, 64, 64), (64, 128, 128), (128, 256, 256, 256):
            stages.append(nn.Sequential(*(ConvNorm(a, b, bias=True) for a, b in pairwise(widths))))
        for widths in (256, 512, 512, 512), (512, 512, 512, 512):
            stages.append(nn.Sequential(*(separable(a, b) for a, b in pairwise(widths))))
        stages.pretrained_cfg = {"hf_hub_id": timm.get_pretrained_cfg_value(self.model_name, "hf_hub_id")}
        return stages

    def pretrained_weights(self) -> dict[str, Tensor]:
        names = [name for name in self.model[:3].state_dict() if ".conv." in name]
        return dict(zip(names, super().pretrained_weights().values(), strict=False))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        features = [self.model[0](image)]
        for stage in self.model[1:]:
            features.append(stage(F.max_pool2d(features[-1], 2)))
        return tuple(features)


class Correlation(nn.Module):
    """Coarse logits from two maps of one size. Each position adds what it finds alike in the other map, gated."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.metric = nn.Linear(channels, channels, bias=False)
        self.gates = nn.ModuleList(nn.Conv2d(channels, 1, 1, bias=False) for _ in range(2))
        self.refine = separable(channels, channels)
        self.score = nn.Sequential(separable(2 * channels, channels), nn.Conv2d(channels, 1, 1))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        pixels_a, pixels_b = (x.flatten(2).transpose(1, 2)[:, None].contiguous() for x in (a, b))  # (B, 1, HW, C)
        mapped = self.metric(pixels_a)
        # One matrix of scores, (HW, HW), normalised along its rows for `a` and along its columns for `b`
        for_a = F.scaled_dot_product_attention(mapped, pixels_b, pixels_b, scale=1.0)
        for_b = F.scaled_dot_product_attention(pixels_b, mapped, pixels_a, scale=1.0)
        refined = []
        for x, found, gate in zip((a, b), (for_a, for_b), self.gates, strict=True):
            found = found[:, 0].transpose(1, 2).unflatten(2, x.shape[2:])
            refined.append(self.refine(x.addcmul(found, gate(found).sigmoid())))
        return self.score(torch.cat(refined, 1))


class Enhancement(nn.Module):
    """Adds to a level what channel attention and then spatial attention keep of it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel, self.spatial = ChannelGate(channels, 4, with_mean=False), SpatialGate(3, with_mean=False)

    def forward(self, x: Tensor) -> Tensor:
        kept = x * self.channel(x).sigmoid()
        return x.addcmul(kept, self.spatial(kept).sigmoid())


class DenseRefinement(nn.Module):
    """DLRB: three ever more dilated separable convolutions. Each is mixed with the sum of all that came before."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.steps: Any = nn.ModuleList(
            nn.Sequential(separable(channels, channels, dilation=dilation), ConvNorm(channels, channels, 1))
            for dilation in (2, 4, 6)
        )

    def forward(self, x: Tensor) -> Tensor:
        total = None
        for dilated, mix in self.steps:
            total = x if total is None else total + x
            x = mix(total + dilated(x))
        return x


@MODELS.register_module()
class CorrNetHead(CornerAlignedHead):
    """CorrNet's correlation and decoder, on five levels. It has three side maps, of which the last is the coarse one.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The width at which the two top levels are correlated.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by, finest first. The default is 1.
    """

    stride = 1

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 128,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(in_channels, loss_decode, side_weights)
        c1, c2, c3, c4, c5 = in_channels
        self.reduce5, self.reduce4 = separable(c5, channels), separable(c4, channels)
        self.correlate = Correlation(channels)
        self.enhance1, self.enhance2 = Enhancement(c1), Enhancement(c2)
        self.decode3, self.narrow3 = DenseRefinement(c3), separable(c3, c2)
        self.decode2 = nn.Sequential(separable(2 * c2, c2), DenseRefinement(c2))
        self.narrow2 = separable(c2, c1)
        self.decode1 = nn.Sequential(separable(2 * c1, c1), DenseRefinement(c1))
        self.score = nn.ModuleList(nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(width, 1, 1)) for width in (c1, c1, c2))

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        f1, f2, f3, f4, f5 = features
        coarse = self.correlate(align(self.reduce5(f5), f4.shape[2:]), self.reduce4(f4))
        x3 = self.decode3(f3 * (1 + align(coarse.sigmoid(), f3.shape[2:])))
        x3 = self.narrow3(align(x3, f2.shape[2:]))
        x2 = self.narrow2(align(self.decode2(torch.cat([x3, self.enhance2(f2)], 1)), f1.shape[2:]))
        x1 = self.decode1(torch.cat([x2, self.enhance1(f1)], 1))
        z, side1, side2 = (score(x) for score, x in zip(self.score, (x1, x2, x3), strict=True))
        return {"saliency": align(z.float(), size), "side1": side1, "side2": side2, "side3": coarse}
