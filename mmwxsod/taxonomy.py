"""WXSOD's weather classes and splits, and the file names that carry them."""

# In the order of the authors' checkpoint, as file names spell them. `light` is over-exposure; `a` means "and".
WEATHERS = ("clean", "rain", "snow", "fog", "dark", "light", "rainafog", "snowafog", "rainasnow")
SPLITS = ("train_sys", "test_sys", "test_real")
NO_WEATHER = -1  # The label of an image whose weather is unknown; losses and scores leave it out.


def split_stem(stem: str) -> tuple[str, str | None]:
    """`0012_fog` is scene `0012` in `fog`. A stem that ends in no weather is its own scene."""
    scene, separator, weather = stem.rpartition("_")
    return (scene, weather.lower()) if separator and weather.lower() in WEATHERS else (stem, None)
