"""A light top-down decoder whose channels adapt to the weather and its severity."""

from collections.abc import Sequence

from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.cnr import CNR
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.losses import SaliencyBCELoss
from mmwxsod.structures import Batch, Samples


class Stage(nn.Module):
    """Adds a level to the path from above. G scales and shifts the level first, so that the decoder can lean less on
    details that the weather has spoilt.
    """

    def __init__(self, in_channels: int, above_channels: int, channels: int, weather_channels: int) -> None:
        super().__init__()
        self.lateral = CNR(in_channels, channels, 1)
        self.narrow = nn.Conv2d(above_channels, channels, 1) if above_channels else None
        self.modulation = nn.Conv2d(weather_channels, 2 * channels, 1) if weather_channels else None
        if self.modulation is not None:
            for parameter in self.modulation.parameters():
                nn.init.zeros_(parameter)  # It starts as no change.
        self.refine = nn.Sequential(CNR(channels, channels), CNR(channels, channels))

    def forward(self, level: Tensor, above: Tensor | None, weather: Tensor) -> Tensor:
        x = self.lateral(level)
        if self.modulation is not None:
            scale, shift = self.modulation(weather.mean((2, 3), keepdim=True)).chunk(2, dim=1)
            x = shift.addcmul(x, 1 + scale)
        if self.narrow is not None:
            x = x + resize(self.narrow(above), x.shape[2:])
        return self.refine(x)


@MODELS.register_module()
class ModulatedHead(SaliencyHead):
    """The shipped models' decoder: a thin top-down path. Its coarsest level also learns to find the object alone.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The decoder's width at each level, finest first.
        weather_channels: The width of G, or 0 for none. `WFANet` measures it.
        modulate: Whether G scales and shifts each level.
        loss_decode: The losses on the final map.
    """

    stride = 2
    takes_weather = True

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: Sequence[int],
        weather_channels: int = 0,
        modulate: bool = True,
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode)
        self.stages = nn.ModuleList(
            Stage(*widths, weather_channels if modulate else 0)
            for widths in zip(in_channels, [*channels[1:], 0], channels, strict=True)
        )
        self.fine = nn.Conv2d(channels[0], 1, 3, padding=1)
        self.coarse = nn.Conv2d(channels[-1], 1, 1)
        self.loss_coarse = SaliencyBCELoss(loss_weight=0.5)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = len(self.stages)
        x = top = self.stages[-1](features[levels - 1], None, features[-1])
        for i in reversed(range(levels - 1)):
            x = self.stages[i](features[i], x, features[-1])
        return {"saliency": resize(self.fine(x).float(), size), "coarse": self.coarse(top)}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        masks = Batch.of(data_samples).masks
        size = [side // 4 for side in masks.shape[1:]]  # Enough for so coarse a map, and a sixteenth of the work.
        coarse = self.loss_coarse(resize(logits["coarse"].float(), size), masks[:, 2::4, 2::4][:, : size[0], : size[1]])
        return {**super().loss_by_feat(logits, data_samples), "loss_coarse": coarse}
