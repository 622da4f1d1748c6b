"""The registered datasets and transforms."""

from mmwxsod.datasets.add_weather import AddWeather
from mmwxsod.datasets.loading import PackSaliencyInputs
from mmwxsod.datasets.paste import PasteHazyObject
from mmwxsod.datasets.sampler import LongEpochSampler, ShortEpochSampler
from mmwxsod.datasets.small_objects import RandomShrinkObject, RandomSkipLargeObject
from mmwxsod.datasets.transforms import (
    RandomBackgroundCrop,
    RandomBoundaryClip,
    RandomQuarterTurn,
    RandomRotation,
    SaliencyResize,
)
from mmwxsod.datasets.weather_photos import WeatherPhotoDataset
from mmwxsod.datasets.wxsod import WXSODDataset

__all__ = [
    "AddWeather",
    "LongEpochSampler",
    "PackSaliencyInputs",
    "PasteHazyObject",
    "RandomBackgroundCrop",
    "RandomBoundaryClip",
    "RandomQuarterTurn",
    "RandomRotation",
    "RandomShrinkObject",
    "RandomSkipLargeObject",
    "SaliencyResize",
    "ShortEpochSampler",
    "WXSODDataset",
    "WeatherPhotoDataset",
]
