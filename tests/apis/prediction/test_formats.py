import numpy as np
import pytest

from mmwxsod.apis.prediction.formats import FORMATS, Format
from mmwxsod.errors import MMWXSODError

RNG = np.random.default_rng(0)
PHOTO = RNG.integers(256, size=(30, 40, 3), dtype=np.uint8)
SALIENCY = RNG.uniform(-0.3, 1.3, (30, 40)).clip(0, 1).astype(np.float32)


def test_each_follows_its_formula():
    p = SALIENCY[..., None]
    assert np.array_equal(Format("map").render(SALIENCY), np.rint(SALIENCY * 255))
    assert np.array_equal(Format("mask").render(SALIENCY), (SALIENCY > 0.5) * 255)
    green = np.array([0, 177, 64])
    assert np.abs(Format("color", "#00b140").render(SALIENCY, PHOTO) - (p * PHOTO + (1 - p) * green)).max() <= 1.5
    assert np.abs(Format("overlay").render(SALIENCY, PHOTO) - ((1 - p / 2) * PHOTO + p / 2 * (255, 0, 0))).max() <= 2


def test_a_cutout_keeps_nothing_of_what_it_hides():
    cutout = Format("cutout").render(SALIENCY, PHOTO)
    hidden = cutout[..., 3] == 0
    assert np.array_equal(cutout[..., 3], np.rint(SALIENCY * 255))
    assert not cutout[hidden].any() and np.array_equal(cutout[~hidden, :3], PHOTO[~hidden])


def test_blur_keeps_the_object_and_gives_it_no_halo():
    photo, saliency = RNG.integers(40, size=(256, 256, 3), dtype=np.uint8), np.zeros((256, 256), np.float32)
    photo[100:150, 100:150], saliency[100:150, 100:150] = 255, 1
    blurred = Format("blur").render(saliency, photo)
    assert (blurred[saliency == 1] == 255).all() and np.abs(blurred[saliency == 0] - 19.5).max() < 8


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("size", [(1, 1), (1, 4), (4, 1), (3, 1)])
def test_photos_that_opencv_could_take_for_scalars(name, size):
    photo = PHOTO[: size[0], : size[1]].copy()
    picture = Format(name).render(np.ones(size, np.float32), photo)
    assert picture.shape[:2] == size and picture.dtype == np.uint8
    assert name in ("map", "mask", "overlay") or np.array_equal(picture[..., :3], photo)


@pytest.mark.parametrize("arguments", [("jpeg",), ("color", "greenish"), ("map", "red")])
def test_wrong_settings(arguments):
    with pytest.raises(MMWXSODError):
        Format(*arguments)
