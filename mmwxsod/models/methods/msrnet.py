"""MSRMNet, the benchmark's MSRNet: F3Net's cascaded decoder on a Swin Transformer, with skips at every scale.

One multi-scale residual block widens the view of all four levels. Cross feature modules then go down the pyramid, each
keeping what a level and the path above it agree on. A second decoder repeats that with the first one's result fed
back. In the authors' code only the side maps come from it, so it shapes the training and no prediction runs it.

Xinlong Liu and Luping Wang, "MSRMNet: Multi-Scale Skip Residual and Multi-Mixed Features Network for Salient Object
Detection".
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.errors import MMWXSODError
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead, two_classes
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.resize import resize

Unit = partial(ConvNorm, bias=True, act=partial(nn.ReLU, inplace=True))


@MODELS.register_module()
class SwinStageInputs(TimmBackbone):
    """A timm Swin Transformer that returns what enters each stage's blocks, so the last stage has none.

    Args:
        model_name: timm's name for it.
        **kwargs: As for `TimmBackbone`, such as `pretrained` and `drop_path_rate`.
    """

    def __init__(self, model_name: str, **kwargs: Any) -> None:
        if "swin_" not in model_name:
            raise MMWXSODError(f"SwinStageInputs needs a Swin Transformer. For {model_name}, use TimmBackbone.")
        super().__init__(model_name, **{"strict_img_size": False, **kwargs})
        list(self.model.values())[-1].blocks = nn.Identity()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        embed, *stages = self.model.values()
        x, features = embed(image), []
        for stage in stages:
            x = stage.downsample(x)  # (B, H, W, C)
            features.append(x.permute(0, 3, 1, 2))
            x = stage.blocks(x)
        return tuple(features)


class MultiScaleResidual(nn.Module):
    """Each half of the channels takes its own dilation, and the wider half builds on the narrower, as in Res2Net."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.entry = Unit(channels, channels, 1, act=None)
        self.near, self.far = (
            nn.Sequential(nn.Conv2d(channels // 2, channels, 1), ConvNorm(channels, channels, dilation=d, act=None))
            for d in (2, 3)
        )
        self.exit, self.skip = Unit(2 * channels, channels, 1, act=None), Unit(channels, channels, 1, act=None)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.entry(x).chunk(2, 1)
        near = self.near(first).relu_()
        far = (self.far(second) + near).relu_()
        return (self.exit(torch.cat([near, far], 1)) + self.skip(x)).relu_()


class Stream(nn.Module):
    """One of a cross feature module's two sides: it proposes a factor of the product, then takes the product in."""

    def __init__(self, channels: int, listens: bool) -> None:
        super().__init__()
        self.units = nn.ModuleList(Unit(channels, channels) for _ in range(4 if listens else 2))

    def propose(self, x: Tensor) -> tuple[Tensor, Tensor]:
        own = self.units[0](x)
        return own, self.units[1](own + x)

    def absorb(self, own: Tensor, agreed: Tensor) -> Tensor:
        return self.units[3](self.units[2](agreed) + own + agreed)


class CrossFeature(nn.Module):
    """Multiplies a level by the path from above, and refines both with the product."""

    def __init__(self, channels: int, feeds_path: bool) -> None:
        super().__init__()
        self.level, self.path, self.feeds_path = Stream(channels, True), Stream(channels, feeds_path), feeds_path

    def forward(self, level: Tensor, path: Tensor, refines_level: bool) -> tuple[Tensor, Tensor]:
        own_level, from_level = self.level.propose(level)
        own_path, from_path = self.path.propose(resize(path, level.shape[2:]))
        agreed = from_level * from_path
        return (
            self.level.absorb(own_level, agreed) if refines_level else level,
            self.path.absorb(own_path, agreed) if self.feeds_path else path,
        )


class Decoder(nn.ModuleList):
    """Goes from the coarsest level to the finest. Returns the refined levels, and where the path ends."""

    def forward(self, levels: Sequence[Tensor], refines_levels: bool = True) -> tuple[list[Tensor], Tensor]:
        refined, path = [levels[-1]], levels[-1]
        for cross, level in zip(self, levels[-2::-1], strict=True):
            level, path = cross(level, path, refines_levels)
            refined.insert(0, level)
        return refined, path


@MODELS.register_module()
class MSRNetHead(SaliencyHead):
    """MSRMNet's two decoders. `side1` is a twin of the final map, and the other side maps are the second decoder's.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The decoders' width, a multiple of 32.
        side_weights: For the twin, and then each level, finest first. They are relative to the final map's.
        loss_decode: The losses on each map.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 64,
        side_weights: Sequence[float] = (1, 1, 1 / 2, 1 / 4, 1 / 8),
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        self.squeeze = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, channels, 3, padding=1), nn.GroupNorm(32, channels), nn.PReLU())
            for width in in_channels
        )
        self.residual = MultiScaleResidual(channels)
        steps = range(len(in_channels) - 1)
        self.first = Decoder(CrossFeature(channels, feeds_path=True) for _ in steps)
        self.second = Decoder(CrossFeature(channels, feeds_path=step != steps[-1]) for step in steps)
        self.final = nn.Conv2d(channels, 1, 3, padding=1)
        self.sides = nn.ModuleList(nn.Conv2d(channels, 1, 3, padding=1) for _ in range(len(in_channels) + 1))

    def levels(self, features: Sequence[Tensor]) -> list[Tensor]:
        return [self.residual(squeeze(x)) for squeeze, x in zip(self.squeeze, features, strict=True)]

    def forward(self, features: Sequence[Tensor], size: Sequence[int] | None = None) -> Tensor:
        """The final map alone, which needs only the first decoder's path."""
        _, path = self.first(self.levels(features), refines_levels=False)
        return two_classes(resize(self.final(path).float(), size or [self.stride * side for side in path.shape[2:]]))

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels, path = self.first(self.levels(features))
        levels, _ = self.second([level + resize(path, level.shape[2:]) for level in levels])
        sides = {f"side{i + 1}": self.sides[i](x) for i, x in enumerate([path, *levels])}
        return {"saliency": resize(self.final(path).float(), size), **sides}
