"""Moving a batch to the device, adding fresh weather, and normalising."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmseg.registry import MODELS
from torch import Tensor

from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.transfer import to_device
from mmwxsod.structures import Batch, Samples, metas_of, stack_images
from mmwxsod.taxonomy import weather_name


@MODELS.register_module()
class SaliencyDataPreProcessor(BaseDataPreprocessor):
    """Normalises BGR uint8 images of one size, as mmseg's pipelines give them. It serves stock segmentors too.

    Args:
        mean: Of red, green and blue, for pixels in 0..1. If it or `std` exceeds 1, both are for 0..255, as in mmseg.
        std: The channels' standard deviations, in the units of `mean`.
        divide_by_max: Divide each image by its own maximum, as WFANet's authors do, in place of 255.
        weather: The config of a `RandomWeather`, which training batches pass before they are normalised.
    """

    mean: Tensor
    std: Tensor
    keeps_clean = False  # Whether the samples get `clean_inputs`, from before the weather. A distiller turns it on.

    def __init__(
        self,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
        divide_by_max: bool = False,
        weather: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        scale = 255 if max(*mean, *std) > 1 else 1
        if scale > 1 and any(0 < value < 1 for value in (*mean, *std)):
            raise MMWXSODError(f"Give mean and std both for 0..1 or both for 0..255, not {mean} and {std}.")
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1) / scale, persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1) / scale, persistent=False)
        self.divide_by_max = divide_by_max
        self.weather = MODELS.build(weather) if weather else None

    def normalize(self, rgb: Tensor) -> Tensor:
        """RGB (B, 3, H, W) in [0, 1], to the network's input."""
        if self.divide_by_max:
            rgb = rgb / rgb.amax((1, 2, 3), keepdim=True).clamp(min=1 / 255)
        return (rgb - self.mean) / self.std

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        rgb = to_device(stack_images(data["inputs"]), self.device).flip(1) / 255
        samples = data.get("data_samples")
        if not isinstance(samples, Batch):
            samples = self.cast_data(samples)
        elif training:
            samples = replace(samples, pixels=to_device(samples.pixels, self.device))
        else:
            samples = samples.unbatch(torch.uint8)  # The masks stay on the host, where they are scored.
        if training and self.weather is not None:
            clean = self.normalize(rgb) if self.keeps_clean else None
            weathered, labels = self.weather(rgb, [weather_name(meta) for meta in metas_of(samples)])
            rgb, samples = rgb.copy_(weathered), _labelled(samples, labels, clean)  # The copy keeps the layout.
        return {"inputs": self.normalize(rgb), "data_samples": samples}


def _labelled(samples: Samples, labels: list[dict[str, Any]], clean: Tensor | None) -> Samples:
    if isinstance(samples, Batch):
        metas = [meta | label for meta, label in zip(samples.metas, labels, strict=True)]
        return replace(samples, metas=metas, extras={} if clean is None else {"clean_inputs": clean})
    for index, sample in enumerate(samples):
        sample.set_metainfo(labels[index])
        if clean is not None:
            sample.clean_inputs = clean[index]
    return samples
