"""WXSOD's weather classes and splits, and the file names that carry them."""

from collections.abc import Collection, Mapping
from typing import Any

# In the order of the authors' checkpoint, as file names spell them. `light` is over-exposure; `a` means "and".
WEATHERS = ("clean", "rain", "snow", "fog", "dark", "light", "rainafog", "snowafog", "rainasnow")
SPLITS = ("train_sys", "test_sys", "test_real")
NO_WEATHER = -1  # The class index of an image whose weather is unknown; losses and scores leave it out.


def split_stem(stem: str, weathers: Collection[str] = WEATHERS) -> tuple[str, str | None]:
    """`0012_fog` is scene `0012` in `fog`. A stem that ends in none of `weathers` is its own scene."""
    scene, separator, weather = stem.rpartition("_")
    return (scene, weather.lower()) if separator and weather.lower() in weathers else (stem, None)


def weather_name(meta: Mapping[str, Any]) -> str | None:
    """A sample's weather, or None if it is unknown. Its `weather` is a name, or an index into `WEATHERS`."""
    weather = meta.get("weather")
    if weather is None or isinstance(weather, str):
        return weather
    return None if weather == NO_WEATHER else WEATHERS[weather]
