"""Fresh weather as a step of any mmseg pipeline."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmwxsod.datasets.loading import Results
from mmwxsod.synthesis.policy import WeatherPolicy
from mmwxsod.taxonomy import weather_name


@TRANSFORMS.register_module()
class AddWeather(BaseTransform):
    """Adds random weather to the BGR image `img`, and sets `weather` and `severity`. Put it after any cropping.

    It runs in the loader's workers and suits any data preprocessor. `RandomWeather` does the same on the GPU.

    Args:
        seed: Gives each image the same weather every time, as a validation set needs.
        **policy: `clean`, `severity`, `weathers`, `labelled_clean` and `camera`, which `WeatherPolicy` explains.
    """

    def __init__(self, seed: int | None = None, **policy: Any) -> None:
        self.seed, self.policy = seed, WeatherPolicy(**policy)

    def transform(self, results: Results) -> Results:
        seed = np.random.randint(2**31) if self.seed is None else (self.seed << 32) + results.get("sample_idx", 0)
        rgb = torch.from_numpy(results["img"][..., ::-1].copy()).permute(2, 0, 1)[None] / 255
        rgb, (label,) = self.policy.apply(rgb, [weather_name(results)], seed)
        image = rgb[0].flip(0).mul_(255).round_().permute(1, 2, 0).numpy()
        return {**results, **label, "img": np.ascontiguousarray(image, results["img"].dtype)}
