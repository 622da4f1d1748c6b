"""MINet: a real-time network that keeps scales and channels apart for as long as it can.

Its multiscale interactive (MI) module looks at each channel at four dilations, lets those four views of one channel
interact, and only then mixes the channels. Each step is depthwise or pointwise, so the network has 0.28 M parameters.

Kunye Shen, Xiaofei Zhou and Zhi Liu, "MINet: Multiscale Interactive Network for Real-Time Salient Object Detection of
Strip Steel Surface Defects", TII 2024.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.conv_norm import ConvNorm, separable
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.layers.resize_probability import resize_probability
from mmwxsod.structures import Batch, Samples

DILATIONS = (1, 2, 4, 8)


class MultiscaleInteraction(nn.Module):
    """The MI module. The paper's 4-to-1 convolution for each channel is here one weighted sum over all channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.rand(len(DILATIONS), channels) - 0.5)  # as a convolution of 4 inputs starts
        self.scales = nn.ModuleList(ConvNorm(channels, channels, groups=channels, dilation=d) for d in DILATIONS)
        self.norm = nn.BatchNorm2d(channels)
        self.fuse = ConvNorm(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        views = [scale(x) for scale in self.scales]
        weights = self.mix.to(views[0].dtype)[:, :, None, None].unbind()
        mixed = views[0] * weights[0]
        for view, weight in zip(views[1:], weights[1:], strict=True):
            mixed = mixed.addcmul(view, weight)
        return x + self.fuse(self.norm(mixed).relu_())  # Both come from a ReLU, so the paper's last one does nothing.


@MODELS.register_module()
class MINetBackbone(BaseModule):
    """MINet's encoder: a stem at stride 2, then stages that each halve the size and run some MI modules.

    Args:
        channels: The width of the stem and of each stage.
        depths: How many MI modules each stage has.
    """

    def __init__(self, channels: Sequence[int] = (16, 32, 64, 96, 128), depths: Sequence[int] = (3, 4, 6, 3)) -> None:
        super().__init__()
        self.stem = ConvNorm(3, channels[0], stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(separable(before, width, stride=2), *(MultiscaleInteraction(width) for _ in range(depth)))
            for (before, width), depth in zip(pairwise(channels), depths, strict=True)
        )

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        features = [self.stem(image)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return tuple(features)


@MODELS.register_module()
class MINetHead(SaliencyHead):
    """MINet's decoder: at each level it adds the path from above, and narrows to the next level's width.

    Every level predicts the mask. The finest is the final map, and `side1` is the next.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        dropout: The share of channels dropped before each prediction.
        loss_decode: The losses on each map.
        side_weights: What each side map's losses are multiplied by.
    """

    stride = 2

    def __init__(
        self,
        in_channels: Sequence[int],
        dropout: float = 0.1,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        widths = [in_channels[0], *in_channels[:-1]]
        self.stages = nn.ModuleList(
            nn.Sequential(separable(width, width, dilation=2), separable(width, narrower))
            for width, narrower in zip(in_channels, widths, strict=True)
        )
        self.outputs = nn.ModuleList(nn.Sequential(nn.Dropout2d(dropout), nn.Conv2d(width, 1, 1)) for width in widths)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = [self.stages[-1](features[-1])]
        for i in reversed(range(len(features) - 1)):
            levels.insert(0, self.stages[i](features[i] + resize(levels[0], features[i].shape[2:], align_corners=True)))
        final, *sides = (output(level) for output, level in zip(self.outputs, levels, strict=True))
        return {"saliency": resize_probability(final, size), **{f"side{i}": z for i, z in enumerate(sides, 1)}}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        size = Batch.of(data_samples).shapes[0]
        sides = {name: resize_probability(z, size) for name, z in logits.items() if name.startswith("side")}
        return super().loss_by_feat(logits | sides, data_samples)
