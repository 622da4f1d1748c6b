"""Fresh weather for every training batch, on the training device."""

from dataclasses import replace

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.structures import Batch
from mmwxsod.synthesis.weather import apply_weather
from mmwxsod.taxonomy import NO_WEATHER, WEATHERS

CLEAN = WEATHERS.index("clean")


@MODELS.register_module()
class RandomWeather(nn.Module):
    """Draws a weather and a severity for each image, and labels the batch with them.

    A share `clean` of the images is left as it is, at severity 0. So is an image whose own label says that it already
    has weather: it keeps that label, and its severity stays unknown.
    """

    def __init__(self, clean: float = 0.25, severity: tuple[float, float] = (0.0, 1.0)) -> None:
        super().__init__()
        others = (1 - clean) / (len(WEATHERS) - 1)
        self.shares = [clean if name == "clean" else others for name in WEATHERS]
        self.severity = severity

    def forward(self, rgb: Tensor, batch: Batch) -> tuple[Tensor, Batch]:
        # Drawn on the host, which picks the effects to launch and must not wait for the device to know them.
        own = torch.tensor([meta.get("weather", NO_WEATHER) for meta in batch.metas])
        has_weather = (own != NO_WEATHER) & (own != CLEAN)
        drawn = torch.multinomial(torch.tensor(self.shares), len(own), replacement=True).masked_fill(has_weather, CLEAN)
        severity = (torch.empty(len(own)).uniform_(*self.severity) * (drawn != CLEAN)).masked_fill(has_weather, -1)
        batch = replace(batch, weather=own.where(has_weather, drawn), severity=severity).to(rgb.device)

        generator = torch.Generator(rgb.device).manual_seed(int(torch.randint(2**62, ())))
        rgb = apply_weather(rgb, drawn.tolist(), batch.severity.clamp(min=0), generator)
        return (rgb * 255).round_() / 255, batch  # A dark photo from a file has few levels left.
