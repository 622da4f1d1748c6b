"""The shipped weights, on drawn scenes and a photo that none of them was trained on."""

import numpy as np
import pytest

import mmwxsod
from mmwxsod.benchmark import score_arrays
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import to_levels
from mmwxsod.synthesis.scenes import draw_scene
from mmwxsod.synthesis.weather import weather_photo
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.zoo import SHIPPED_MODELS, find_weights


@pytest.fixture(scope="module", params=["lite", "small"])
def predictor(request):
    try:
        return mmwxsod.Predictor(request.param)
    except MMWXSODError as error:
        if request.param == "lite" or "could not be downloaded" not in str(error):
            raise
        pytest.skip("the backbone needs the Hugging Face hub")


def test_it_finds_the_object(predictor):
    images, masks = zip(*(draw_scene(300, 400, np.random.default_rng(seed)) for seed in range(5)), strict=True)
    results = predictor(
        [weather_photo(image, weather, 0.5) for image, weather in zip(images, WEATHERS[1:], strict=False)]
    )
    assert score_arrays([to_levels(result.saliency) for result in results], list(masks)).scores()["all"]["s"] > 0.85


def test_it_names_the_weather_and_ranks_its_severity(predictor):
    photo = pytest.importorskip("skimage.data").astronaut()
    results = predictor([weather_photo(photo, weather, 0.6) for weather in WEATHERS])
    assert sum(result.weather == weather for result, weather in zip(results, WEATHERS, strict=True)) >= 8
    mild, heavy = (
        np.array([predictor(weather_photo(photo, "fog", severity, seed)).severity for seed in range(6)])
        for severity in (0.1, 0.9)
    )
    assert (heavy > mild).all() and (heavy - mild).mean() > 0.3


def test_an_empty_sky_stays_empty(predictor):
    sky = np.linspace((90, 140, 220), (200, 215, 235), 300).astype(np.uint8)[:, None].repeat(400, 1)
    assert predictor(sky).saliency.mean() < 0.01


def test_the_weights_fit_in_20_mb():
    assert sum(find_weights(name).stat().st_size for name in SHIPPED_MODELS) <= 20e6
