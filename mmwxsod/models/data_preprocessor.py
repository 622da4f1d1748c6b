"""Moving a batch to the device, adding fresh weather, and normalising."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmseg.registry import MODELS
from torch import Tensor

from mmwxsod.structures import Batch, stack_images


@MODELS.register_module()
class SaliencyDataPreProcessor(BaseDataPreprocessor):
    """Takes BGR uint8 images of one size, as mmseg's pipelines give them. It serves stock segmentors too.

    `divide_by_max` divides each image by its own maximum, as WFANet's authors do, in place of 255.
    `weather` is a `RandomWeather`, applied to training batches before they are normalised.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
        divide_by_max: bool = False,
        weather: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)
        self.divide_by_max = divide_by_max
        self.weather = MODELS.build(weather) if weather else None

    def normalize(self, rgb: Tensor) -> Tensor:
        """RGB (B, 3, H, W) in [0, 1], to the network's input."""
        if self.divide_by_max:
            rgb = rgb / rgb.amax((1, 2, 3), keepdim=True).clamp(min=1 / 255)
        return (rgb - self.mean) / self.std

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        rgb = stack_images(data["inputs"]).to(self.device, non_blocking=True).flip(1) / 255
        samples = data.get("data_samples")
        if not training:  # Masks stay on the host, where they are scored.
            samples = samples.unbatch(torch.uint8) if isinstance(samples, Batch) else samples
            return {"inputs": self.normalize(rgb), "data_samples": samples}
        batch = Batch.of(data["data_samples"]).to(self.device)
        if self.weather is not None:
            rgb, batch = self.weather(rgb, replace(batch, clean=self.normalize(rgb)))
        return {"inputs": self.normalize(rgb).contiguous(memory_format=torch.channels_last), "data_samples": batch}
