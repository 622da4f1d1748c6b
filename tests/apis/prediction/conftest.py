import numpy as np
import pytest

from mmwxsod import Predictor
from mmwxsod.synthesis.scenes import draw_scene


@pytest.fixture(scope="session")
def predictor(tiny):
    return Predictor(tiny, "cpu", "fp32")


@pytest.fixture(scope="session")
def photos():
    """Each of another size."""
    rng = np.random.default_rng(1)
    return [draw_scene(50 + 17 * index, 160 - 11 * index, rng)[0] for index in range(7)]
