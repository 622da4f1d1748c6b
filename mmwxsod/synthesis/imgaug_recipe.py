"""The nine classes as imgaug paints them: weather to test on, which owes nothing to ours. Never train on it.

imgaug is optional: `pip install --no-deps imgaug==0.4.0`, and `pip install scikit-image six`.
"""

from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np

from mmwxsod.errors import MMWXSODError

_MIXTURES = {"clean": (), "rainafog": ("fog", "rain"), "snowafog": ("fog", "snow"), "rainasnow": ("rain", "snow")}


def imgaug_weather(photo: np.ndarray, weather: str, seed: int) -> np.ndarray:
    """One uint8 RGB photo (H, W, 3) in `weather`."""
    for effect in _MIXTURES.get(weather, (weather,)):
        photo = imgaug_effect(effect, seed)(image=photo)
    return photo


def imgaug_effect(effect: str, seed: int) -> Callable[..., np.ndarray]:
    """The augmenter for rain, snow, fog, dark or light. Call it with `image=`."""
    iaa = import_augmenters()
    if gain := {"dark": (0.12, 0.4), "light": (1.8, 3.0)}.get(effect):
        return iaa.Multiply(gain, seed=seed)
    return {"rain": iaa.Rain, "snow": iaa.Snowflakes, "fog": iaa.Fog}[effect](seed=seed)


@cache
def import_augmenters() -> ModuleType:
    """imgaug uses two names that NumPy has since removed, so this puts them back."""
    vars(np).setdefault("complex", complex)
    vars(np).setdefault(
        "sctypes",
        {
            "float": [np.float16, np.float32, np.float64],
            "int": [np.int8, np.int16, np.int32, np.int64],
            "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
        },
    )
    try:
        from imgaug import augmenters
    except ImportError as error:
        raise MMWXSODError(
            f"imgaug is needed ({error}). Run `pip install --no-deps imgaug==0.4.0; pip install scikit-image six`."
        ) from error
    return augmenters
