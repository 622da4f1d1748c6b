"""Which training image gets which weather. The batch-wise `RandomWeather` and the transform `AddWeather` share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.runtime.transfer import to_device
from mmwxsod.synthesis.camera import apply_camera
from mmwxsod.synthesis.weather import apply_weather
from mmwxsod.taxonomy import WEATHERS


@dataclass
class WeatherPolicy:
    """Draws a weather and a severity for each image, and paints them. An image that already has weather gets no more.

    Args:
        clean: The share of images that stay as they are, at severity 0.
        severity: The range that severities are drawn from, within 0..1.
        weathers: What the other images get, in equal shares.
        labelled_clean: The share that stays as it is among images labelled `clean`. The default is `clean`.
        camera: The share of all images that then pass a random camera: another size, defocus, noise and JPEG. Without
            it, a classifier learns to tell the weather from how each source of photos was compressed.
    """

    clean: float = 0.25
    severity: tuple[float, float] = (0.0, 1.0)
    weathers: Sequence[str] = WEATHERS[1:]
    labelled_clean: float | None = None
    camera: float = 0.0

    def __post_init__(self) -> None:
        if unknown := set(self.weathers) - set(WEATHERS):
            raise MMWXSODError(f"The synthesiser has no weather {name_some(unknown)}. It has {', '.join(WEATHERS)}.")

    @torch.no_grad()
    def apply(self, rgb: Tensor, own: Sequence[str | None], seed: int) -> tuple[Tensor, list[dict[str, Any]]]:
        """RGB (B, 3, H, W) in 0..1 and each image's own weather, to new images and the labels that they gain."""
        # Drawn on the host, which picks the effects to launch and must not wait for the device to know them.
        rng, generator = np.random.default_rng(seed), torch.Generator(rgb.device).manual_seed(seed)
        labels = [self._draw(weather, rng) for weather in own]
        classes = [WEATHERS.index(label.get("weather", "clean")) for label in labels]
        severity = to_device(torch.tensor([label.get("severity", 0.0) for label in labels]), rgb.device)
        with torch.autocast("cuda" if rgb.is_cuda else "cpu", enabled=False):
            rgb = apply_weather(rgb, classes, severity, generator)
            if len(rows := np.flatnonzero(rng.random(len(rgb)) < self.camera)):
                index = to_device(torch.from_numpy(rows), rgb.device)
                rgb.index_copy_(0, index, apply_camera(rgb.index_select(0, index), rng.uniform(0.7, 1.3), generator))
        return rgb.mul_(255).round_().div_(255), labels  # A dark photo from a file has few levels left.

    def _draw(self, own: str | None, rng: np.random.Generator) -> dict[str, Any]:
        if own not in (None, "clean"):
            return {}
        if rng.random() < (self.clean if own is None or self.labelled_clean is None else self.labelled_clean):
            return {"weather": "clean", "severity": 0.0}
        weather = self.weathers[int(rng.integers(len(self.weathers)))]
        return {"weather": weather, "severity": 0.0 if weather == "clean" else rng.uniform(*self.severity)}
