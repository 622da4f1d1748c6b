"""TCGNet: let convolutions and capsules, two types of evidence, guide each other.

Convolutions find what stands out, and capsules find which parts belong together. Each gives one coarse map. Products of
the two maps, as matrices, correlate their rows and their columns, and each map is strengthened where they agree. In the
decoder the capsules' map guides the features, and the convolutions' map chooses among their channels.

"TCGNet: Type-Correlation Guidance for Salient Object Detection", github.com/liuyi1989/TCGNet.
"""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.capsules import POSE, EMRouting, PrimaryCapsules
from mmwxsod.models.layers.cnr import PooledBatchNorm
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.join import join_channels
from mmwxsod.models.layers.resize import resize


class ASPP(nn.Module):
    """Looks at a level through four ranges of dilation, and as a whole."""

    def __init__(self, in_channels: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            ConvNorm(in_channels, channels, kernel, dilation=rate)
            for kernel, rate in ((1, 1), (3, 6), (3, 12), (3, 18))
        )
        self.pooled = nn.Sequential(
            nn.Conv2d(in_channels, channels, 1, bias=False), nn.Flatten(), PooledBatchNorm(channels), nn.ReLU()
        )
        self.merge = nn.Sequential(ConvNorm(5 * channels, channels, 1), nn.Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        views = [branch(x) for branch in self.branches]
        pooled = self.pooled(x.mean((2, 3), keepdim=True))[:, :, None, None]
        return self.merge(join_channels(*views, pooled.expand_as(views[0])))


class CapsuleBranch(nn.Module):
    """Two rounds of parts to wholes. Its map, at a quarter of the size, is the last entry of the last whole's pose."""

    def __init__(self, in_channels: int, channels: int, capsules: int) -> None:
        super().__init__()
        self.parts = PrimaryCapsules(in_channels, channels, capsules, kernel_size=3)
        self.first, self.first_norm = EMRouting(capsules), nn.BatchNorm2d(capsules * POSE)
        self.second, self.second_norm = EMRouting(capsules), nn.BatchNorm2d(1)

    def forward(self, x: Tensor) -> Tensor:
        activations, poses = self.first(*self.parts(x))
        _, poses = self.second(activations, self.first_norm(poses))
        return self.second_norm(poses[:, -1:])


class TypeCorrelation(nn.Module):
    """Spreads each of two logit maps (B, 1, h, w) along the rows and columns in which they agree. Gives 0 to 1."""

    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.BatchNorm2d(1) for _ in range(2))

    def forward(self, contrast: Tensor, wholes: Tensor) -> list[Tensor]:
        with torch.autocast(contrast.device.type, enabled=False):  # The products reach 1e4, and differ little.
            a, b = contrast.float().sigmoid(), wholes.float().sigmoid()
            rows, columns = a @ b.transpose(-2, -1), a.transpose(-2, -1) @ b
            maps = [x * (1 + norm(rows @ x @ columns)) for norm, x in zip(self.norms, (a, b), strict=True)]
        return [x.sigmoid().to(contrast.dtype) for x in maps]


class TypeGuidance(nn.Module):
    """Reads a level once beside each map. The reading with the convolutions' map gates the channels of the other."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.with_contrast, self.with_wholes = (ConvNorm(1 + in_channels, channels) for _ in range(2))
        self.gate = nn.Conv1d(1, 1, 3, padding=1, bias=False)  # It slides along the channels.

    def forward(self, level: Tensor, maps: Sequence[Tensor]) -> Tensor:
        contrast, wholes = (join_channels(resize(x, level.shape[2:], align_corners=True), level) for x in maps)
        gate = self.gate(self.with_contrast(contrast).mean((2, 3))[:, None]).sigmoid()
        return self.with_wholes(wholes) * gate[:, 0, :, None, None]


def _top_down(merges: nn.ModuleList, levels: Sequence[Tensor]) -> Tensor:
    x = levels[0]
    for merge, level in zip(merges, levels[1:], strict=True):
        x = merge(torch.cat([resize(x, level.shape[2:]), level], dim=1))
    return x


@MODELS.register_module()
class TCGNetHead(SaliencyHead):
    """TCGNet's convolutional and capsule branches, their correlation, and the decoder that both guide.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The width of the convolutional branch. The decoder has half of it.
        capsules: How many kinds of part, and of whole, there are.
        dropout: The rate after each ASPP, and on the two coarse maps.
        map_size: The (H, W) at which the last convolution runs, whatever the input's. Its probabilities are resized.
        loss_decode: The losses on the final map.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 128,
        capsules: int = 8,
        dropout: float = 0.5,
        map_size: tuple[int, int] = (352, 352),
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode)
        self.map_size, half = map_size, channels // 2
        self.capsules = CapsuleBranch(channels, half, capsules)
        self.context = nn.ModuleList(ASPP(width, channels, dropout) for width in in_channels[::-1])
        self.up = nn.ModuleList(ConvNorm(2 * channels, channels) for _ in in_channels[1:])
        self.down = nn.ModuleList(ConvNorm(channels, channels, stride=2) for _ in range(2))
        self.contrast = ConvNorm(channels, 1, 1, bias=True, act=None)
        self.dropout, self.correlation = nn.Dropout(dropout), TypeCorrelation()
        self.guidance = nn.ModuleList(TypeGuidance(channels, half) for _ in range(3))
        self.decoder = nn.ModuleList(ConvNorm(2 * half, half) for _ in range(2))
        self.classifier = nn.Conv2d(half, 1, 3, padding=1)
        xavier, kaiming = nn.init.xavier_uniform_, nn.init.kaiming_normal_
        for part in (self.capsules, self.up, self.down, self.guidance, self.decoder):
            for conv in part.modules():
                if isinstance(conv, nn.Conv2d):
                    (kaiming if part is self.capsules else xavier)(conv.weight)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        x4 = _top_down(self.up, [aspp(x) for aspp, x in zip(self.context, features[::-1], strict=True)])  # by stride
        x8 = self.down[0](x4)
        x16 = self.down[1](x8)
        maps = self.correlation(self.dropout(self.contrast(x16)), self.dropout(self.capsules(x4)))
        guided = [guide(x, maps) for guide, x in zip(self.guidance, (x16, x8, x4), strict=True)]
        z = self._classify(_top_down(self.decoder, guided))
        # The logit of the resized probability. Resizing p and 1 - p apart keeps the precision at both ends.
        log_p, log_q = (resize(x.sigmoid(), size).clamp(min=1e-30).log() for x in (z, -z))
        return {"saliency": log_p - log_q}

    def _classify(self, x: Tensor) -> Tensor:
        """The classifier on `x` at `map_size`. Both are linear, so its 9 taps are resized in place of all channels."""
        assert self.classifier.bias is not None
        height, width = self.map_size
        taps = F.conv2d(x, self.classifier.weight[0].flatten(1).T[:, :, None, None])
        taps = F.pad(resize(taps.float().contiguous(), self.map_size, align_corners=True), (1, 1, 1, 1)).split(1, dim=1)
        shifted = (tap[:, :, i // 3 : i // 3 + height, i % 3 : i % 3 + width] for i, tap in enumerate(taps))
        return sum(shifted, self.classifier.bias.float())
