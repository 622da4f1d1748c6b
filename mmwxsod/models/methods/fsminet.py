"""FSMINet: a U-Net whose every stage is one fully squeezed multi-scale (FSM) module.

An FSM module squeezes its input into three narrow branches of grouped convolutions: a pooling pyramid, a dilated
pooling pyramid, and a chain of dilations at full size. Joined, they give a wide map that has seen many scales for few
parameters. The final map is a learned blend of the five levels' predictions.

Kunye Shen, Xiaofei Zhou, Bin Wan, Ran Shi and Jiyong Zhang, "Fully Squeezed Multi-Scale Inference Network for Fast and
Accurate Saliency Detection in Optical Remote Sensing Images", IEEE Geoscience and Remote Sensing Letters, 2022.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.errors import MMWXSODError
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.resize import resize
from mmwxsod.structures import Batch, Samples

GROUPS = 4
unit = partial(ConvNorm, groups=GROUPS, bias=True)


class Branch(nn.Module):
    """Squeezes to `channels`, runs a chain of convolutions, and expands the sum of all that the chain saw."""

    def __init__(
        self, in_channels: int, channels: int, out_channels: int, dilations: Sequence[int], pool: bool
    ) -> None:
        super().__init__()
        self.pool = pool
        self.squeeze = nn.Conv2d(in_channels, channels, 1)
        self.chain = nn.ModuleList(unit(channels, channels, dilation=d) for d in dilations)
        self.expand = unit(channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        total = x = self.squeeze(x).relu_()
        for conv in self.chain:
            if self.pool:
                window = [min(int(side), 2) for side in x.shape[2:]]  # OpenVINO refuses one larger than the map.
                x = conv(F.avg_pool2d(x, window, ceil_mode=True))  # Rounding up lets an image of any size through.
                total = resize(x, total.shape[2:], align_corners=True).add_(total)
            else:
                x = conv(x)
                total = total + x
        return self.expand(total)


class FSM(nn.Module):
    """The FSM module. Its branches give 3/8, 3/8 and 2/8 of the output. Without `squeeze` they stay wide."""

    def __init__(self, in_channels: int, out_channels: int, squeeze: bool = True) -> None:
        super().__init__()
        width, eighth = out_channels // 4 if squeeze else in_channels, out_channels // 8
        if out_channels % (8 * GROUPS) or width % (2 * GROUPS):
            raise MMWXSODError(f"FSMINet's widths must be multiples of 32, not {in_channels} and {out_channels}.")
        self.pyramid = Branch(in_channels, width, 3 * eighth, (1, 1, 1), pool=True)
        self.dilated_pyramid = Branch(in_channels, width, 3 * eighth, (2, 2, 2), pool=True)
        self.dilated_chain = Branch(in_channels, width // 2, 2 * eighth, (6, 4, 2), pool=False)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.pyramid(x), self.dilated_pyramid(x), self.dilated_chain(x)], dim=1)


@MODELS.register_module()
class FSMINetBackbone(BaseModule):
    """FSMINet's encoder: a 7x7 stem at full size, then stages that each pool and run one FSM module.

    Args:
        channels: The width of the stem and of each stage, in multiples of 32.
    """

    def __init__(self, channels: Sequence[int] = (64, 128, 256, 512, 1024)) -> None:
        super().__init__()
        self.stem = ConvNorm(3, channels[0], 7)
        self.stages = nn.ModuleList(FSM(*widths, squeeze=i > 0) for i, widths in enumerate(pairwise(channels)))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        features = [self.stem(image)]
        for stage in self.stages:
            features.append(stage(F.max_pool2d(features[-1], 3, 2, 1)))
        return tuple(features)


@MODELS.register_module()
class FSMINetHead(SaliencyHead):
    """FSMINet's decoder: a top-down path of FSM modules. Each level predicts the mask, and the final map blends them.

    Args:
        in_channels: The width of each feature map, finest first, in multiples of 32. `WFANet` measures it.
        loss_decode: The losses on each map.
        side_weights: What each level's losses are multiplied by, finest first.
    """

    stride = 1

    def __init__(
        self,
        in_channels: Sequence[int],
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        widths = [in_channels[0], *in_channels[:-1]]
        self.stages = nn.ModuleList(FSM(in_channels[i], width, squeeze=i > 0) for i, width in enumerate(widths))
        self.blend = nn.Conv2d(len(widths), 1, 1)
        self.outputs = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in widths)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = [self.stages[-1](features[-1])]
        for i in reversed(range(len(features) - 1)):
            above = resize(levels[0], features[i].shape[2:], align_corners=True)
            levels.insert(0, self.stages[i](above.add_(features[i])))
        sides = [output(level) for output, level in zip(self.outputs, levels, strict=True)]
        full = torch.cat([resize(z.float(), size, align_corners=True) for z in sides], dim=1)
        return {"saliency": self.blend(full.to(sides[0].dtype)), **{f"side{i}": z for i, z in enumerate(sides, 1)}}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        size = Batch.of(data_samples).shapes[0]
        full = {name: resize(z.float(), size, align_corners=True) for name, z in logits.items()}
        return super().loss_by_feat(full, data_samples)
