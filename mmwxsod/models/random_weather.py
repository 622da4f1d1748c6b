"""Fresh weather for every training batch, on the training device."""

from collections.abc import Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.synthesis.policy import WeatherPolicy


@MODELS.register_module()
class RandomWeather(nn.Module):
    """Adds random weather to a batch inside `SaliencyDataPreProcessor`, and labels each image with it.

    Args:
        **policy: `clean`, `severity`, `weathers`, `labelled_clean` and `camera`, which `WeatherPolicy` explains.
    """

    def __init__(self, **policy: Any) -> None:
        super().__init__()
        self.policy = WeatherPolicy(**policy)

    def forward(self, rgb: Tensor, own: Sequence[str | None]) -> tuple[Tensor, list[dict[str, Any]]]:
        return self.policy.apply(rgb, own, seed=int(torch.randint(2**62, ())))
