"""A3Net: let each feature map gate itself, to find faint defects on strip steel.

At the top, self-attention over all positions locates the defect, and attention at three scales sizes it. Each level
below joins the path under gates that are made from the two together, one smooth and one that follows the edges. A last
block gates the finest level's local peaks and means.

"Autocorrelation-Aware Aggregation Network for Salient Object Detection of Strip Steel Surface Defects", 2023,
github.com/VDT-2048/A3Net.
"""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.energy_gate import EnergyGate
from mmwxsod.models.layers.resize import resize


def local_mean(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 3, stride=1, padding=1)


def local_max(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, stride=1, padding=1)


class SpatialGate(nn.Module):
    """A weight (B, 1, H, W) for each position, from the strongest channel around it."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.amax(1, keepdim=True)).sigmoid()


class CBAM(nn.Module):
    """Adds to a map its own copy, gated by channel and then by position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 16, 1)
        self.where = SpatialGate()
        self.which = nn.Sequential(
            nn.Conv2d(channels, hidden, 1, bias=False), nn.ReLU(), nn.Conv2d(hidden, channels, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        chosen = x * self.which(x.amax((2, 3), keepdim=True)).sigmoid()
        return x.addcmul(chosen, self.where(chosen))


class GlobalAutocorrelation(nn.Module):
    """Self-attention makes a gate for the map's local peaks and means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.full((1,), 0.1))
        self.key, self.query, self.value = (nn.Conv2d(channels, channels, 1) for _ in range(3))
        self.gate, self.merge = ConvNorm(channels, channels), ConvNorm(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = (conv(x).flatten(2).transpose(1, 2)[:, None] for conv in (self.query, self.key, self.value))
        attended = F.scaled_dot_product_attention(query, key, value, scale=1.0)[:, 0]  # (B, HW, C)
        attended = attended.transpose(1, 2).unflatten(2, x.shape[2:])
        gate = self.gate(x + self.strength * attended).sigmoid()
        return self.merge(torch.cat([local_max(x) * gate, local_mean(x) * gate], dim=1))


class ScalePyramid(nn.Module):
    """Spatial attention at twice, once and half the map's size, with twice, once and half its channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        widths = 2 * channels, channels, channels // 2
        self.enter = nn.ModuleList(nn.Conv2d(channels, width, 1) for width in widths)
        self.gates = nn.ModuleList(SpatialGate() for _ in widths)
        self.leave_fine, self.leave_coarse = (nn.Conv2d(width, channels, 1) for width in widths[::2])
        self.merge_two, self.merge_all = (nn.Conv2d(count * channels, channels, 3, padding=1) for count in (2, 3))

    def forward(self, x: Tensor) -> Tensor:
        size = x.shape[2:]
        scales = resize(self.enter[0](x), [2 * n for n in size]), self.enter[1](x), self.enter[2](F.avg_pool2d(x, 2))
        fine, same, coarse = (y * (1 + gate(y)) for gate, y in zip(self.gates, scales, strict=True))
        fine, coarse = self.leave_fine(F.avg_pool2d(fine, 2)), resize(self.leave_coarse(coarse), size)
        x = self.merge_two(torch.cat([self.enter[1](same), coarse], dim=1))
        return self.merge_all(torch.cat([fine, x * (1 + self.gates[0](x)), coarse], dim=1))


class CrossScale(nn.Module):
    """Joins a level and the path from above. One convolution, `shared`, makes both gates and all that they weigh."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.above, self.shared = ConvNorm(channels, channels), nn.Conv2d(channels, channels, 3, padding=1)
        self.merge_two, self.merge_all = (ConvNorm(count * channels, channels) for count in (2, 3))

    def forward(self, level: Tensor, above: Tensor) -> Tensor:
        above = self.above(resize(above, level.shape[2:]))
        both = self.merge_two(torch.cat([level, above], dim=1))
        smooth = local_mean(self.shared(both)).sigmoid()
        x = self.merge_all(torch.cat([self.shared(level) * smooth, self.shared(above) * smooth, both], dim=1))
        return self.shared(x) * self.shared(x - local_mean(x)).sigmoid()


class LocalAutocorrelation(nn.Module):
    """Gates the map's local peaks and means, by channel and by position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(ConvNorm(channels, channels), nn.Conv2d(channels, channels, 3, padding=1))
        self.energy, self.merge = EnergyGate(channels), ConvNorm(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        gate = self.gate(x).sigmoid()
        return self.merge(torch.cat([self.energy(pool(x)) * gate for pool in (local_max, local_mean)], dim=1))


@MODELS.register_module()
class A3NetHead(SaliencyHead):
    """A3Net's decoder. One classifier gives its four side maps, of which `side1` is the finest.

    Args:
        in_channels: The width of each feature map, finest first. The first is the stem's, which is max-pooled here as
            a ResNet pools it. `WFANet` measures them.
        channels: The decoder's width. The stem's level has half of it.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by.
    """

    stride = 2

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 64,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        widths = [channels] * (len(in_channels) - 1) + [channels // 2]  # Coarsest first, as are the lists below
        self.attend = nn.ModuleList(CBAM(width) for width in in_channels[::-1])
        self.laterals = nn.ModuleList(
            nn.Conv2d(*pair, 3, padding=1) for pair in zip(in_channels[::-1], widths, strict=True)
        )
        self.top = nn.Sequential(GlobalAutocorrelation(channels), ScalePyramid(channels))
        self.joins = nn.ModuleList(CrossScale(width) for width in widths[1:])
        self.bottom = LocalAutocorrelation(widths[-1])
        self.steps = nn.ModuleList(ConvNorm(channels, width) for width in widths[1:])
        self.classifier = nn.Sequential(
            ConvNorm(widths[-1], widths[-1]), nn.Conv2d(widths[-1], 1, 1), nn.Conv2d(1, 1, 3, padding=1)
        )
        self.side_classifier = nn.Conv2d(channels, 1, 3, padding=1)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        features = [*features[:0:-1], F.max_pool2d(features[0], 3, stride=2, padding=1)]
        levels = [lateral(cbam(x)) for lateral, cbam, x in zip(self.laterals, self.attend, features, strict=True)]
        path = [self.top(levels[0])]
        for join, step, level in zip(self.joins, self.steps, levels[1:], strict=True):
            path.append(join(level, step(path[-1])))
        sides = {f"side{i}": self.side_classifier(x) for i, x in enumerate(path[-2::-1], start=1)}
        return {"saliency": resize(self.classifier(self.bottom(path[-1])).float(), size), **sides}
