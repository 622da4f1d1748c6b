"""The multi-source fusion module (MSFM) and the predictor, equations 11 to 14."""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.cnr import LevelBatchNorm, PooledBatchNorm, SharedCNR
from mmwxsod.models.layers.upsampled_conv import UpsampledConv


class FusionUnit(nn.Module):
    """`x = CNR(cat[x, CNR(up(G))])` on every level; with no G, `x = CNR(x)`."""

    def __init__(self, channels: int, weather_channels: int, statistics: int, mode: str) -> None:
        super().__init__()
        if weather_channels:
            self.weather_conv = UpsampledConv(weather_channels, channels, mode=mode)
            self.weather_norm = LevelBatchNorm(channels, statistics)
        self.fusion = SharedCNR(2 * channels if weather_channels else channels, channels, statistics)

    def forward(self, levels: Sequence[Tensor], weather: Tensor | None) -> list[Tensor]:
        if weather is not None:
            upsampled = self.weather_conv(weather, [x.shape[2:] for x in levels])
            levels = [torch.cat([x, self.weather_norm(upsampled[i], i).relu()], dim=1) for i, x in enumerate(levels)]
        return [self.fusion(x, i) for i, x in enumerate(levels)]


class MSFM(nn.Module):
    """One set of weights for all levels."""

    def __init__(self, channels: int, weather_channels: int, num_units: int, statistics: int, mode: str) -> None:
        super().__init__()
        self.units = nn.ModuleList(FusionUnit(channels, weather_channels, statistics, mode) for _ in range(num_units))
        self.output = SharedCNR(channels, channels, statistics)

    def forward(self, levels: Sequence[Tensor], weather: Tensor | None) -> list[Tensor]:
        # Coarsest first, as the authors go: running statistics that levels share depend on the order.
        fused = levels = levels[::-1]
        for unit in self.units:
            fused = unit(fused, weather)
        return [self.output(x + levels[i], i) for i, x in enumerate(fused)][::-1]


class SaliencyPredictor(nn.Module):
    """Weighs the levels' maps by channel attention, and merges them."""

    def __init__(self, levels: int, hidden: int = 256) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.Linear(levels, hidden), PooledBatchNorm(hidden), nn.ReLU(inplace=True), nn.Linear(hidden, levels)
        )
        self.conv = nn.Conv2d(levels, 1, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        return self.conv(maps * self.attention(maps.mean((2, 3)))[:, :, None, None])


@MODELS.register_module()
class MSFMHead(SaliencyHead):
    """WFANet's decoder: fuses G into every level, then merges the levels' maps. The defaults are the release's.

    Args:
        in_channels: The width of each feature map, finest first; all are equal. `WFANet` measures it.
        weather_channels: The width of G, or 0 for none. `WFANet` measures it.
        num_units: How many fusion units the MSFM has.
        weather_resize: How G is resized to each level. The paper's text has `bicubic`.
        level_kernel_size: Of the convolution that makes each level's map. The paper's text has 1.
        per_level_statistics: Keep BatchNorm's running statistics for each level. The authors keep one blend of all.
        loss_decode: The losses on the final map.
    """

    takes_weather = True

    def __init__(
        self,
        in_channels: Sequence[int],
        weather_channels: int = 0,
        num_units: int = 3,
        weather_resize: str = "bilinear",
        level_kernel_size: int = 3,
        per_level_statistics: bool = True,
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode)
        levels, channels = len(in_channels), in_channels[0]
        self.msfm = MSFM(channels, weather_channels, num_units, levels if per_level_statistics else 1, weather_resize)
        self.level_heads = nn.ModuleList(UpsampledConv(channels, 1, level_kernel_size) for _ in range(levels))
        self.predictor = SaliencyPredictor(levels)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = len(self.level_heads)
        fused = self.msfm(features[:levels], features[levels] if len(features) > levels else None)
        maps = [head(x, [size])[0] for head, x in zip(self.level_heads, fused, strict=True)]
        return {"saliency": self.predictor(torch.cat(maps, dim=1))}
