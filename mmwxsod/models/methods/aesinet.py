"""AESINet: each level is enhanced in its own way, under the attention of the level above, before a U-Net decodes them.

A graph over regions relates distant parts of the scene (DSIM). The two deep levels look at several scales (MFEM). The
three shallow ones find edges without edge labels, from how far average pooling and max pooling differ (LDAM).

Xiangyu Zeng, Mingzhu Xu, Yijun Hu, Haoyu Tang, Yupeng Hu and Liqiang Nie, "Adaptive Edge-Aware Semantic Interaction
Network for Salient Object Detection in Optical Remote Sensing Images", IEEE TGRS, 2023.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.errors import MMWXSODError
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.block_graph import BlockGraph
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.join import join_channels
from mmwxsod.models.layers.resize import resize
from mmwxsod.structures import Batch, Samples

Unit = partial(ConvNorm, act=partial(nn.ReLU, inplace=True))
upsample = partial(resize, align_corners=True)


@MODELS.register_module()
class AESINetBackbone(TimmBackbone):
    """A plain timm VGG with a fresh BatchNorm after every convolution but the last. It returns five levels.

    Args:
        model_name: timm's name for a VGG without BatchNorm.
        **kwargs: As for `TimmBackbone`, such as `pretrained`.
    """

    def __init__(self, model_name: str, **kwargs: Any) -> None:
        if not model_name.startswith("vgg") or "_bn" in model_name:
            raise MMWXSODError(f"AESINetBackbone needs a VGG without BatchNorm. For {model_name}, use TimmBackbone.")
        with torch.device("meta"):  # timm first fills a classifier of 120 M weights, only to drop it.
            super().__init__(model_name, **{"out_indices": range(5), **kwargs})
        names = list(self.model.to_empty(device="cpu"))
        convs = {names[i + 1]: layer for i, layer in enumerate(self.model.values()) if isinstance(layer, nn.Conv2d)}
        for relu, conv in convs.items():
            conv.reset_parameters()
            if relu != names[-1]:  # The norm shares the ReLU's place, so that the convolutions keep timm's names.
                self.model[relu] = nn.Sequential(nn.BatchNorm2d(conv.out_channels), self.model[relu])


class SpatialGain(nn.Conv2d):
    """A factor between 1 and 2 for each pixel, from its strongest channel."""

    def __init__(self) -> None:
        super().__init__(1, 1, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return 1 + super().forward(x.amax(1, keepdim=True)).sigmoid()


class ChannelGain(nn.Sequential):
    """A factor between 1 and 2 for each channel, from the strongest pixels."""

    def __init__(self, channels: int) -> None:
        hidden = max(channels // 16, 1)
        super().__init__(
            nn.Conv2d(channels, hidden, 1, bias=False), nn.ReLU(), nn.Conv2d(hidden, channels, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return 1 + super().forward(x.amax((2, 3), keepdim=True)).sigmoid()


class LDAM(nn.Module):
    """Two views of a shallow level attend to each other. Where their pooled values differ, there is an edge."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.plain, self.guided = Unit(channels, channels), Unit(channels, channels)
        self.plain_channels, self.guided_channels = ChannelGain(channels), ChannelGain(channels)
        self.from_plain, self.from_guided = SpatialGain(), SpatialGain()
        self.mix, self.from_above = Unit(2 * channels + 1, channels, 1), SpatialGain()

    def forward(self, x: Tensor, above: Tensor) -> Tensor:
        plain, guided = self.plain(x), self.guided(x) * self.from_above(upsample(above, x.shape[2:]))
        plain, guided = plain * self.plain_channels(plain), guided * self.guided_channels(guided)
        plain, guided = plain * self.from_guided(guided), guided * self.from_plain(plain)
        edges = torch.linalg.vector_norm(F.avg_pool2d(plain, 2) - F.max_pool2d(guided, 2), dim=1, keepdim=True)
        return x + self.mix(join_channels(plain, upsample(edges.to(plain.dtype), x.shape[2:]), guided))


class MFEM(nn.Module):
    """Eight dilated views of a deep level: four at its own resolution, two at twice that and two at half."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_above = SpatialGain()
        self.same, self.doubled, self.halved = (
            nn.ModuleList(Unit(channels, channels // 8, dilation=dilation) for dilation in dilations)
            for dilations in ((1, 2, 3, 4), (1, 3), (1, 3))
        )
        self.pixels, self.channels = SpatialGain(), ChannelGain(channels)

    def forward(self, x: Tensor, above: Tensor) -> Tensor:
        size = x.shape[2:]
        large, small = upsample(x, [2 * side for side in size]), F.max_pool2d(x, 2)
        views = [unit(x) for unit in self.same] + [F.max_pool2d(unit(large), 2) for unit in self.doubled]
        mixed = torch.cat(views + [upsample(unit(small), size) for unit in self.halved], 1)
        mixed = mixed * self.channels(mixed)
        return x + mixed * (self.pixels(mixed) * self.from_above(upsample(above, size)))


@MODELS.register_module()
class AESINetHead(SaliencyHead):
    """AESINet's enhancer and decoder, for five levels that each halve the one before.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: What each decoder stage returns, finest first. The last is also the graph's width.
        dropout: The rate after each decoder stage.
        side_weights: For the four coarser stages, finest first. The default is 1.
        loss_decode: The losses on each map.
    """

    stride = 1

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: Sequence[int] = (32, 64, 128, 256, 512),
        dropout: float = 0.5,
        side_weights: Sequence[float] | None = None,
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        kinds = LDAM, LDAM, LDAM, MFEM, MFEM
        self.enhance = nn.ModuleList(kind(width) for kind, width in zip(kinds, in_channels, strict=True))
        # It cannot be called `graph`: a traced module has a property of that name, which would hide it.
        self.regions, self.gather = BlockGraph(channels[-1]), Unit(sum(in_channels[2:]), channels[-1], 1)
        self.stages = nn.ModuleList(
            nn.Sequential(Unit(width + above, above or out), Unit(above or out, out), nn.Dropout(dropout))
            for width, above, out in zip(in_channels, [*channels[1:], 0], channels, strict=True)
        )
        self.classify = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in channels)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        deep = self.gather(torch.cat([F.max_pool2d(x, k) for x, k in zip(features[2:], (8, 4, 2), strict=True)], 1))
        level, path = 2 * deep + self.regions(deep), None
        maps: list[Tensor] = []
        for i in reversed(range(len(features))):
            level = self.enhance[i](features[i], level)
            path = self.stages[i](level if path is None else torch.cat([level, upsample(path, level.shape[2:])], 1))
            maps.insert(0, self.classify[i](path))
        return {"saliency": upsample(maps[0].float(), size), **{f"side{i}": z for i, z in enumerate(maps[1:], 1)}}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        """The side maps are resized with aligned corners, like everything else here."""
        batch = Batch.of(data_samples)
        return super().loss_by_feat({name: upsample(z.float(), batch.shapes[0]) for name, z in logits.items()}, batch)
