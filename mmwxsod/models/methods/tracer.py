"""TRACER: three attentions that trace an object's edge, its context and its body, on an EfficientNet.

Masked edge attention finds edges in the high frequencies of the first feature map, and adds them to it inside the
encoder. Union attention picks channels and then places from the three deeper maps, and gives a coarse prediction.
Object attention refines that twice, looking only at what is not surely background. The final map is their mean.

Min Seok Lee, WooSeok Shin and Sung Won Han, "TRACER: Extreme Attention Guided Salient Object Tracing Network",
AAAI 2022 (SA poster session).
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import IGNORE_INDEX
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.losses import SaliencyLoss
from mmwxsod.structures import Batch, Samples


class SELU(nn.Module):
    """`nn.SELU`, written with `exp` on a CPU, where torch's own kernel is ten times slower."""

    scale, alpha = 1.0507009873554805, 1.6732632423543772

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return F.selu(x)
        positive = x.relu()
        negative = ((x - positive).float().exp_() - 1).mul_(self.scale * self.alpha)  # bf16 would cancel near 0.
        return negative.to(x.dtype).add_(positive, alpha=self.scale)


unit = partial(ConvNorm, act=SELU)


def high_pass(x: Tensor, radius: int) -> Tensor:
    """`x` less its frequencies within `radius` bins of zero, in fp32.

    Those are so few that four small products beat an FFT, and they export. The disc is symmetric in each axis, so the
    real Hartley basis, cos + sin, can stand for the complex one.
    """
    bases, squares = [], []
    for side in x.shape[2:]:
        count = min(side, 2 * radius)
        bins = torch.arange(count, device=x.device) - count // 2
        angles = (bins[:, None] * torch.arange(side, device=x.device) % side).float() * (2 * math.pi / side)
        bases.append((angles.cos() + angles.sin()) / math.sqrt(side))
        squares.append(bins * bins)
    (rows, columns), disc = bases, squares[0][:, None] + squares[1] < radius**2
    with torch.autocast(x.device.type, enabled=False):
        x = x.float()
        return x - rows.T @ (rows @ x @ columns.T * disc) @ columns


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention over the rows of (B, 1, rows, columns). It is unscaled, so its scores need fp32."""
    with torch.autocast(query.device.type, enabled=False):
        return (query.float() @ key.float().transpose(-2, -1)).softmax(-1) @ value.float()


class ChannelAttention(nn.Module):
    """Each channel's confidence (B, C, 1, 1) in fp32, from self-attention among the channels' means."""

    def __init__(self, channels: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.norm = nn.Sequential(nn.BatchNorm2d(channels), nn.Dropout(dropout))
        self.qkv = nn.ModuleList(nn.Conv2d(channels, channels, 1, bias=False) for _ in range(3))
        self.project = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        means = self.norm(x.mean((2, 3), keepdim=True, dtype=torch.float32)).to(x.dtype)
        mixed = attend(*(conv(means).transpose(1, 2) for conv in self.qkv)).transpose(1, 2)
        return self.project(mixed.to(x.dtype)).float().sigmoid()


class Tracer(nn.Module):
    """Reads features at four reaches, and gives one map (B, 1, H, W) of what to add. It is never negative."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.entry = nn.Sequential(unit(in_channels, in_channels, groups=in_channels), unit(in_channels, channels, 1))
        depthwise = partial(ConvNorm, channels, channels, groups=channels, act=SELU)
        self.reaches = nn.ModuleList(
            nn.Sequential(depthwise(size, dilation=d), unit(channels, channels // 4, 1))
            for size, d in ((1, 1), (3, 1), (3, 3), (3, 5))
        )
        self.output = unit(channels, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry(x)
        return self.output(x + torch.cat([reach(x) for reach in self.reaches], dim=1)).relu()


@MODELS.register_module()
class TRACERBackbone(TimmBackbone):
    """A timm network with masked edge attention after its first feature map. It gives its maps, then the edge logits.

    Args:
        model_name: timm's name for a network that runs as a chain of stages, such as an EfficientNet or a ResNet.
        radius: Frequencies within this many bins of zero are hidden from the edge attention.
        **kwargs: As for `TimmBackbone`. `out_indices` should give strides 4 to 32.
    """

    def __init__(self, model_name: str, radius: int = 16, **kwargs: Any) -> None:
        super().__init__(model_name, **kwargs)
        self.radius = radius
        self.taps = list(getattr(self.model, "return_layers", None) or self.model.feature_info.module_name())
        if not set(self.taps) <= set(self._stages()) or getattr(self.model, "output_fmt", "NCHW") != "NCHW":
            raise MMWXSODError(
                f"TRACER cannot put its edge module into {model_name}, which is no chain of NCHW stages."
            )
        channels = self.model.feature_info.channels()[0]
        self.attention, self.edge = ChannelAttention(channels), Tracer(channels, channels)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        x, features = image, []
        for name, stage in self._stages().items():
            x = stage(x)
            if name == self.taps[0]:
                detail = high_pass(x, self.radius).abs().to(x.dtype, memory_format=torch.channels_last)
                edge = self.edge(detail * (1 + self.attention(detail)).to(x.dtype))
                x = x + edge
            if name in self.taps:
                features.append(x)
        return (*features, edge)

    def _stages(self) -> dict[str, nn.Module]:
        stages = dict(self.model.named_children())
        blocks = stages.pop("blocks", ())  # timm leaves an EfficientNet's stages nested.
        return stages | {f"blocks.{i}": block for i, block in enumerate(blocks)}


class ReceptiveFieldBlock(nn.Module):
    """Narrows a feature map through four branches of growing reach."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([unit(in_channels, channels, 1)])
        for k in (3, 5, 7):
            strips = unit(in_channels, channels, 1), unit(channels, channels, (1, k)), unit(channels, channels, (k, 1))
            self.branches.append(nn.Sequential(*strips, unit(channels, channels, dilation=k)))
        self.fuse, self.shortcut = unit(4 * channels, channels), unit(in_channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.fuse(torch.cat([branch(x) for branch in self.branches], dim=1)) + self.shortcut(x)).relu_()


class Aggregation(nn.Module):
    """Joins three levels at the finest one's size. The deeper ones gate the finer ones, and are appended to them."""

    def __init__(self, fine: int, middle: int, deep: int) -> None:
        super().__init__()
        self.deep_to_middle, self.deep_to_fine = unit(deep, middle), unit(deep, fine)
        self.middle_to_fine = unit(middle, fine)
        self.lift_deep, self.lift_middle = unit(deep, deep), unit(middle + deep, middle + deep)
        self.join_middle = unit(middle + deep, middle + deep)
        self.join_fine = unit(fine + middle + deep, fine + middle + deep)

    def forward(self, fine: Tensor, middle: Tensor, deep: Tensor) -> Tensor:
        up = partial(resize, size=fine.shape[2:], align_corners=True)
        deep = resize(deep, middle.shape[2:], align_corners=True)
        fine = fine * self.deep_to_fine(up(deep)) * self.middle_to_fine(up(middle))
        middle = self.join_middle(torch.cat([middle * self.deep_to_middle(deep), self.lift_deep(deep)], dim=1))
        return self.join_fine(torch.cat([fine, self.lift_middle(up(middle))], dim=1))


class UnionAttention(nn.Module):
    """Weights the channels, drops the least confident share `gamma`, and attends among the rows of what is left."""

    def __init__(self, channels: int, gamma: float) -> None:
        super().__init__()
        self.dropped = int(gamma * (channels - 1)) + 1  # how many lie at or below that quantile
        self.norm = nn.BatchNorm2d(channels)
        self.attention = ChannelAttention(channels, gamma)
        self.qkv = nn.ModuleList(nn.Conv2d(channels, 1, 1, bias=False) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        confidence = self.attention(x)
        cut = confidence.topk(self.dropped, dim=1, largest=False).values[:, -1:]
        x = self.norm(x * (1 + confidence).to(x.dtype)) * (confidence * (confidence > cut)).to(x.dtype)
        query, key, value = (conv(x) for conv in self.qkv)
        return attend(query, key, value) + value


@MODELS.register_module()
class AdaptivePixelIntensityLoss(SaliencyLoss):
    """TRACER's loss: BCE, IoU and L1, weighted towards the positives near a boundary.

    As in the official code, only IoU is weighted pixel by pixel: BCE and L1 are means that each image's weights scale.

    Args:
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log.
    """

    default_name = "loss_api"

    def compute(self, z: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        rows, columns = (torch.arange(side, device=z.device) for side in z.shape[1:])
        contrast = torch.zeros_like(target)
        for window in (3, 15, 31):  # A box filter as two products, which is far faster than pooling.
            down, across = (((i[:, None] - i).abs() <= window // 2).to(z.dtype) / window for i in (rows, columns))
            contrast = contrast + (down @ target @ across - target).abs()
        p, boost = z.sigmoid(), 0.5 * contrast * target * weight
        omega = weight + boost
        area, extra, both, either = (
            x.sum((1, 2)) for x in (weight, boost, omega * p * target, omega * (p + target - p * target))
        )
        errors = F.binary_cross_entropy_with_logits(z, target, reduction="none"), (p - target).abs()
        bce, l1 = ((error * weight).sum() / area.sum().clamp(min=1) for error in errors)
        bce = bce * (area + extra) / (1.5 * area + extra).clamp(min=1)
        l1 = l1 * (area + extra) * (extra > 0) / extra.clamp(min=1e-6)  # With no positives it would be infinite.
        return 0.7 * (bce + 1 - (both + 1) / (either + 1) + l1).mean()


def edges_of(masks: Tensor) -> Tensor:
    """1 where the central difference of masks (B, H, W) is not zero, and no label beside an unlabelled pixel."""
    padded = F.pad(masks[:, None].float(), (1, 1, 1, 1), mode="replicate")[:, 0]
    up, down, left, right = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    unknown = torch.stack([masks.float(), up, down, left, right]).amax(0) == IGNORE_INDEX
    return ((up != down) | (left != right)).long().masked_fill(unknown, IGNORE_INDEX)


@MODELS.register_module()
class TRACERHead(SaliencyHead):
    """TRACER's decoder: union attention gives `side1`, and two object attentions refine it to `side2` and `side3`.

    Args:
        in_channels: The widths of four feature maps, finest first, then 1 for `TRACERBackbone`'s edge logits. Without
            those there is no edge loss. `WFANet` measures it.
        channels: What the three deeper maps are narrowed to.
        gamma: The share of channels that union attention drops.
        denoise: Object attention ignores the background where its probability is above this.
        loss_decode: The losses on the final map and each side map.
        side_weights: What each side map's losses are multiplied by.
        loss_edge: The loss on the edge logits. The default is `AdaptivePixelIntensityLoss`.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: Sequence[int] = (32, 64, 128),
        gamma: float = 0.1,
        denoise: float = 0.93,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
        loss_edge: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        if len(in_channels) < 4 or list(in_channels[4:]) not in ([], [1]):
            raise MMWXSODError(f"TRACERHead needs four feature maps, not {list(in_channels)}. Set `out_indices`.")
        self.denoise = denoise
        self.narrow = nn.ModuleList(ReceptiveFieldBlock(*pair) for pair in zip(in_channels[1:4], channels, strict=True))
        self.aggregation = Aggregation(*channels)
        self.union = UnionAttention(sum(channels), gamma)
        self.refine = nn.ModuleList(Tracer(width, width // 2) for width in in_channels[1::-1])
        self.loss_edge = MODELS.build(loss_edge or dict(type="AdaptivePixelIntensityLoss"))

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = [narrow(level) for narrow, level in zip(self.narrow, features[1:4], strict=True)]
        sides = [self.union(self.aggregation(*levels))]
        for refine, level in zip(self.refine, features[1::-1], strict=True):
            z = resize(sides[-1], level.shape[2:])
            p = z.sigmoid()
            looked_at = torch.where(1 - p > self.denoise, p, 1)  # the object's share, plus an unsure background's
            sides.append(z + refine(level * looked_at.to(level.dtype)))
        final = (resize(sides[0] + sides[1], size) + resize(sides[2], size)) / 3  # The first two are of one size.
        edge = {"edge": features[4]} if len(features) > 4 else {}
        return {"saliency": final, **{f"side{i}": z for i, z in enumerate(sides, 1)}, **edge}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        losses, masks = super().loss_by_feat(logits, data_samples), Batch.of(data_samples).masks
        if "edge" in logits:
            losses["loss_edge"] = self.loss_edge(resize(logits["edge"].float(), masks.shape[1:]), edges_of(masks))
        return losses
