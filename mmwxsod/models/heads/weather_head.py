"""The weather classifier, equations 3 to 5, as an auxiliary head for any segmentor."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.layers.cnr import PooledBatchNorm
from mmwxsod.runtime.transfer import to_device
from mmwxsod.structures import Batch, Samples, metas_of
from mmwxsod.taxonomy import NO_WEATHER, WEATHERS, weather_name


@MODELS.register_module()
class WeatherHead(BaseModule):
    """Pools one feature map and names the weather. It can estimate the severity too.

    Args:
        in_channels: The width of that feature map. `WFANet` measures it.
        in_index: Which map to pool. The last is G, where the model has a weather branch.
        channels: The width of the hidden layers.
        num_layers: How many hidden layers there are.
        dropout: The rate after each hidden layer.
        loss_weight: Of the cross-entropy.
        label_smoothing: The cross-entropy's.
        severity_weight: Of the severity's L1 loss. At 0 no severity is estimated.
        classes: The weathers that it names. Images of another weather, or of none, are left out of the loss.
    """

    takes_weather = True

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
        classes: Sequence[str] = WEATHERS,
    ) -> None:
        super().__init__()
        self.in_index, self.loss_weight, self.classes = in_index, loss_weight, tuple(classes)
        self.label_smoothing, self.severity_weight = label_smoothing, severity_weight
        self.hidden = nn.Sequential()
        for layer in range(num_layers):
            linear, norm = nn.Linear(channels if layer else in_channels, channels), PooledBatchNorm(channels)
            # The initial weights here and below are the authors'.
            nn.init.kaiming_normal_(linear.weight, mode="fan_out")
            nn.init.zeros_(linear.bias)
            nn.init.normal_(norm.weight, 1, 0.02)
            self.hidden.extend(nn.Sequential(linear, norm, nn.LeakyReLU(0.1), nn.Dropout(dropout)))
        self.classifier = nn.Linear(channels, len(classes))
        nn.init.normal_(self.classifier.weight, std=0.001)
        nn.init.zeros_(self.classifier.bias)
        self.severity = nn.Linear(channels, 1) if severity_weight else None

    def forward(self, features: Sequence[Tensor]) -> dict[str, Tensor]:
        """Logits: `weather` (B, classes), and `severity` (B,) if it is estimated."""
        x = self.hidden(features[self.in_index].mean((2, 3)))
        logits = {"weather": self.classifier(x)}
        if self.severity is not None:
            logits["severity"] = self.severity(x)[:, 0]
        return logits

    def targets(self, metas: Sequence[dict[str, Any]]) -> Tensor:
        """(2, B) on the head's device: each image's class and its severity, both negative where unknown."""
        if not any("weather" in meta for meta in metas):
            warnings.warn(
                "A batch has no weather labels. PackSegInputs needs 'weather' in its meta_keys.", stacklevel=1
            )
        names = map(weather_name, metas)
        labels = [self.classes.index(name) if name in self.classes else NO_WEATHER for name in names]
        targets = torch.tensor([labels, [meta.get("severity", -1) for meta in metas]], dtype=torch.float32)
        return to_device(targets, self.classifier.weight.device)

    def loss(self, features: Sequence[Tensor], data_samples: Samples, train_cfg: Any = None) -> dict[str, Tensor]:
        # A CUDA graph cannot read the metainfo, so the graphed step passes the targets as a label.
        targets = data_samples.extras.get("weather_targets") if isinstance(data_samples, Batch) else None
        weather, severity = self.targets(metas_of(data_samples)) if targets is None else targets
        logits = self(features)
        errors = F.cross_entropy(
            logits["weather"].float(),
            weather.long(),
            ignore_index=NO_WEATHER,
            reduction="none",
            label_smoothing=self.label_smoothing,
        )
        losses = {"loss_weather": self.loss_weight * _mean_where(weather != NO_WEATHER, errors)}
        if self.severity is not None:
            errors = (logits["severity"].float().sigmoid() - severity).abs()
            losses["loss_severity"] = self.severity_weight * _mean_where(severity >= 0, errors)
        return losses


def _mean_where(known: Tensor, errors: Tensor) -> Tensor:
    return (errors * known).sum() / known.sum().clamp(min=1)
