"""ADMNet: a light network with densely connected multi-scale blocks, and a decoder guided by its own predictions.

The encoder's multi-scale perception (MP) blocks chain four dilations, and each block reads the sum of those before it
in its stage. In the decoder, each level keeps its features only where it predicts an object, the "kernel area", and
those steer a spatial attention on the next finer level.

Xiaofei Zhou, Kunye Shen and Zhi Liu, "ADMNet: Attention-guided Densely Multi-scale Network for Lightweight Salient
Object Detection", TMM 2024.
"""

from collections.abc import Sequence
from itertools import pairwise

from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.conv_norm import ConvNorm, separable
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.layers.resize_probability import resize_probability
from mmwxsod.structures import Batch, Samples


class MultiscalePerception(nn.Module):
    """The MP block. Each dilation sees the input plus what the one before it found."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(separable(channels, channels, dilation=d) for d in (1, 2, 4, 8))
        self.fuse = separable(channels, channels, act=None)

    def forward(self, x: Tensor) -> Tensor:
        first, *wider = self.scales
        total = found = first(x)
        for scale in wider:
            found = scale(x + found)
            total = total + found
        return x + self.fuse(total)


class DenseStage(nn.Module):
    """`entry`, then MP blocks that each read the sum of the earlier blocks' outputs."""

    def __init__(self, entry: nn.Module, channels: int, depth: int) -> None:
        super().__init__()
        self.entry = entry
        self.blocks = nn.ModuleList(MultiscalePerception(channels) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        *earlier, last = self.blocks
        x = self.entry(x)
        for i, block in enumerate(earlier):
            x = x + block(x) if i else block(x)  # The entry's own output is not part of the sum.
        return last(x)


@MODELS.register_module()
class ADMNetBackbone(BaseModule):
    """ADMNet's encoder: stages of densely connected MP blocks, each at half the size of the one before.

    Args:
        channels: The width of each stage.
        depths: How many MP blocks each stage has.
        stem_stride: The stride of the first stage. The authors' larger "Plus" model has 1.
    """

    def __init__(
        self,
        channels: Sequence[int] = (16, 32, 64, 96, 128),
        depths: Sequence[int] = (1, 1, 4, 6, 3),
        stem_stride: int = 2,
    ) -> None:
        super().__init__()
        stem = ConvNorm(3, channels[0], stride=stem_stride)
        entries = [stem, *(separable(before, width, stride=2) for before, width in pairwise(channels))]
        self.stages = nn.ModuleList(DenseStage(*stage) for stage in zip(entries, channels, depths, strict=True))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        features = [image]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return tuple(features[1:])


class DecoderStage(nn.Module):
    """One level of the decoder. All but the coarsest are `guided` by the kernel area of the level above."""

    def __init__(self, channels: int, out_channels: int, guided: bool) -> None:
        super().__init__()
        self.context = separable(channels, channels, dilation=2)
        if guided:
            reach = [separable(channels, channels, dilation=d) for d in (6, 4, 2)]
            self.attention = nn.Sequential(*reach, nn.Conv2d(channels, 1, 1, bias=False), nn.Sigmoid())
        self.narrow = separable(channels, out_channels, 5)

    def forward(self, level: Tensor, above: Tensor | None = None, z: Tensor | None = None) -> Tensor:
        """`above` is the coarser stage's output, and `z` its prediction."""
        if above is None or z is None:
            return self.narrow(self.context(level))
        above, kernel = (resize(x, level.shape[2:], align_corners=True) for x in (above, above * (z >= 0)))
        return self.narrow((self.context(level + above) + kernel) * self.attention(kernel))


@MODELS.register_module()
class ADMNetHead(SaliencyHead):
    """ADMNet's decoder: a top-down path in which each level's thresholded prediction guides the next.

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
        widths = [*in_channels[::-1], in_channels[0]]  # The layers are in the order they run: coarsest first.
        self.stages = nn.ModuleList(DecoderStage(*pair, guided=i > 0) for i, pair in enumerate(pairwise(widths)))
        self.outputs = nn.ModuleList(nn.Sequential(nn.Dropout2d(dropout), nn.Conv2d(each, 1, 1)) for each in widths[1:])

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        x, z, maps = None, None, []
        for level, stage, output in zip(features[::-1], self.stages, self.outputs, strict=True):
            x = stage(level, x, z)
            maps.append(z := output(x))
        final, *sides = reversed(maps)
        return {"saliency": resize_probability(final, size), **{f"side{i}": z for i, z in enumerate(sides, 1)}}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        size = Batch.of(data_samples).shapes[0]
        sides = {name: resize_probability(z, size) for name, z in logits.items() if name.startswith("side")}
        return super().loss_by_feat(logits | sides, data_samples)
