"""The weather classifier, equations 3 to 5, as an auxiliary head for any segmentor."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.layers.cnr import PooledBatchNorm
from mmwxsod.structures import Batch
from mmwxsod.taxonomy import NO_WEATHER, WEATHERS


@MODELS.register_module()
class WeatherHead(BaseModule):
    """Pools `features[in_index]` and names the weather. With a `severity_weight` it also estimates the severity.

    Images with no label are left out of the loss.
    """

    def __init__(
        self,
        in_channels: int,
        in_index: int = -1,
        channels: int = 512,
        num_layers: int = 2,
        dropout: float = 0.5,
        loss_weight: float = 1.0,
        label_smoothing: float = 0.0,
        severity_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.in_index, self.loss_weight = in_index, loss_weight
        self.label_smoothing, self.severity_weight = label_smoothing, severity_weight
        self.hidden = nn.Sequential()
        for layer in range(num_layers):
            linear, norm = nn.Linear(channels if layer else in_channels, channels), PooledBatchNorm(channels)
            # The initial weights here and below are the authors'.
            nn.init.kaiming_normal_(linear.weight, mode="fan_out")
            nn.init.zeros_(linear.bias)
            nn.init.normal_(norm.weight, 1, 0.02)
            self.hidden.extend(nn.Sequential(linear, norm, nn.LeakyReLU(0.1), nn.Dropout(dropout)))
        self.classifier = nn.Linear(channels, len(WEATHERS))
        nn.init.normal_(self.classifier.weight, std=0.001)
        nn.init.zeros_(self.classifier.bias)
        self.severity = nn.Linear(channels, 1) if severity_weight else None

    def forward(self, features: Sequence[Tensor]) -> dict[str, Tensor]:
        """Logits: `weather` (B, 9), and `severity` (B,) if it is estimated."""
        x = self.hidden(features[self.in_index].mean((2, 3)))
        logits = {"weather": self.classifier(x)}
        if self.severity is not None:
            logits["severity"] = self.severity(x)[:, 0]
        return logits

    def losses(self, logits: dict[str, Tensor], weather: Tensor, severity: Tensor) -> dict[str, Tensor]:
        errors = F.cross_entropy(
            logits["weather"].float(),
            weather,
            ignore_index=NO_WEATHER,
            reduction="none",
            label_smoothing=self.label_smoothing,
        )
        losses = {"loss_weather": self.loss_weight * _mean_where(weather != NO_WEATHER, errors)}
        if self.severity is not None:
            errors = (logits["severity"].float().sigmoid() - severity).abs()
            losses["loss_severity"] = self.severity_weight * _mean_where(severity >= 0, errors)
        return losses

    def loss(self, features: Sequence[Tensor], data_samples: Any, train_cfg: Any = None) -> dict[str, Tensor]:
        batch = Batch.of(data_samples)
        return self.losses(self(features), batch.weather, batch.severity)


def _mean_where(known: Tensor, errors: Tensor) -> Tensor:
    return (errors * known).sum() / known.sum().clamp(min=1)
