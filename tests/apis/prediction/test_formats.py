import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image

from mmwxsod.apis.prediction.formats import FORMATS, Format
from mmwxsod.apis.prediction.predictor import Prediction
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_alpha, read_image

RNG = np.random.default_rng(0)
PHOTO = RNG.integers(256, size=(30, 40, 3), dtype=np.uint8)
SALIENCY = RNG.uniform(-0.3, 1.3, (30, 40)).clip(0, 1).astype(np.float32)
RED, GREEN = np.array([200, 40, 50]), np.array([30, 150, 60])


def discs(*circles, size=(900, 1200)):
    """The alpha of (x, y, radius) discs."""
    y, x = np.indices(size, np.float32)
    return np.max([(radius - np.hypot(x - cx, y - cy) + 0.5).clip(0, 1) for cx, cy, radius in circles], 0)


def red_on_green(alpha):
    noise = np.random.default_rng(0).integers(-4, 5, (*alpha.shape, 1))
    return np.uint8(GREEN + alpha[..., None] * (RED - GREEN) + noise)


def predicted(coarse, size):
    return Prediction(size[:2], None, None, None, np.float32(coarse))


def sees_red(photo):
    """Like a network: blurred, and a cell beside the truth."""
    red = cv2.resize(np.float32(photo[..., 0] > 115), (384, 384), interpolation=cv2.INTER_AREA)
    return predicted(cv2.GaussianBlur(red, (0, 0), 1.5)[:, np.r_[0, :383]], photo.shape)


def drawn(name, photo, alpha=None, again=sees_red):
    return Format(name).draw(again, sees_red(photo), photo, alpha)


def test_map_overlay_and_a_mask_with_no_photo_follow_their_formulas():
    p = SALIENCY[..., None]
    assert np.array_equal(Format("map").render(SALIENCY), np.rint(SALIENCY * 255))
    assert np.array_equal(Format("map").draw(None, predicted(SALIENCY, (30, 40)), PHOTO), np.rint(SALIENCY * 255))
    assert np.array_equal(Format("mask").render(SALIENCY), (SALIENCY > 0.5) * 255)
    assert np.abs(Format("overlay").render(SALIENCY, PHOTO) - ((1 - p / 2) * PHOTO + p / 2 * (255, 0, 0))).max() <= 2


@pytest.mark.parametrize(
    "circles",
    [
        [(500, 400, 90)],
        [(600, 450, 520)],
        [(0, 0, 200)],
        [(150 + 220 * i, 200 + 120 * i, 30 + 9 * i) for i in range(5)],
    ],
    ids=["small", "filling", "in a corner", "more than there are passes"],
)
def test_a_cutout_has_the_true_outline_and_no_background_in_its_rim(circles):
    alpha = discs(*circles)
    photo = red_on_green(alpha)
    saliency = sees_red(photo).saliency
    for cutout in (drawn("cutout", photo), Format("cutout").render(saliency, photo)):
        found = cutout[..., 3] / 255
        assert np.abs(found - alpha).sum() < np.abs(saliency - alpha).sum() / 4
        assert np.abs(cutout[found > 0.1, :3] - RED).max() < 25
        assert not cutout[found == 0].any() and np.array_equal(cutout[found == 1, :3], photo[found == 1])


def test_mask_and_color_have_the_cutouts_outline():
    photo = red_on_green(discs((500, 400, 200)))
    cutout = drawn("cutout", photo)
    alpha = cutout[..., 3:] / 255
    assert np.array_equal(drawn("mask", photo), (alpha[..., 0] > 0.5) * 255)
    on_blue = Format("color", "#0000ff").draw(sees_red, sees_red(photo), photo)
    assert np.abs(on_blue - (alpha * cutout[..., :3] + (1 - alpha) * (0, 0, 255))).max() <= 1.5


def test_hair_stays_soft():
    alpha = np.zeros((900, 1200), np.float32)
    alpha[:, :600], alpha[::6, 600:606] = 1, 0.6
    found = drawn("cutout", red_on_green(alpha))[..., 3] / 255
    assert 0.3 < found[::6, 603].mean() < 0.8 and found[3::6, 603].mean() < 0.1


def test_a_doubted_body_is_solid_but_a_clear_hole_stays():
    body, window, hole = discs((600, 450, 350)), discs((450, 450, 60)), discs((750, 450, 60))
    saliency = 0.3 + 0.3 * body - 0.2 * window - 0.58 * hole
    alpha = Format("cutout").render(saliency, red_on_green(0 * body))[..., 3]
    assert (alpha[discs((600, 450, 335)) > discs((750, 450, 76))] == 255).all()
    assert not alpha[discs((600, 450, 365)) == 0].any() and not alpha[discs((750, 450, 45)) > 0].any()


def test_a_second_pass_places_an_outline_that_colours_cannot():
    alpha = discs((600, 450, 100))
    photo = np.full((900, 1200, 3), 100, np.uint8)
    photo[..., 0] = 115 + (alpha > 0.5)
    once = Format("mask").render(sees_red(photo).saliency, photo)
    assert np.abs(drawn("mask", photo) / 255 - alpha).sum() < np.abs(once / 255 - alpha).sum() / 2


def sees_only_the_left(photo):
    return predicted(sees_red(photo).network_saliency * (np.arange(384) < 290), photo.shape)


def sees_a_speck_too(photo):
    return predicted(np.maximum(sees_red(photo).network_saliency, discs((318, 148, 4), size=(384, 384))), photo.shape)


@pytest.mark.parametrize(
    "again",
    [
        lambda photo: predicted(np.zeros((384, 384)), photo.shape),
        lambda photo: predicted(np.ones((64, 96)), photo.shape),
        lambda photo: predicted(1 - sees_red(photo).network_saliency, photo.shape),
        sees_only_the_left,
        sees_a_speck_too,
    ],
)
def test_a_second_pass_neither_loses_nor_invents(again):
    alpha = discs((500, 450, 150), (700, 450, 30))
    photo = np.full((900, 1200, 3), 100, np.uint8)
    photo[..., 0] = 115 + (alpha > 0.5)
    mask = drawn("mask", photo, again=again)
    assert cv2.connectedComponents(mask)[0] == 3 and np.abs(mask / 255 - alpha).sum() < 0.05 * alpha.sum()


@pytest.mark.parametrize("name", ["cutout", "blur", "overlay", "crop", "mask", "color"])
def test_the_photos_own_transparency_is_kept(name, tmp_path):
    rgba = np.dstack([red_on_green(discs((150, 100, 90), size=(200, 300))), np.full((200, 300), 255, np.uint8)])
    rgba[90:110, 120:140, 3], rgba[90:110, 160:180, 3] = 0, 140
    Image.fromarray(rgba).save(tmp_path / "hole.png")
    photo = read_image(tmp_path / "hole.png")
    picture = drawn(name, photo, read_alpha(tmp_path / "hole.png"))
    left, top = sees_red(photo).box[:2] if name == "crop" else (0, 0)
    hole, veil = (picture[100 - top, x - left] for x in (130, 170))
    if name == "mask":
        assert (hole, veil) == (0, 255)
    elif name == "color":
        assert (hole == 255).all() and np.abs(veil - photo[100, 170].astype(int)).max() <= 2
    else:
        colour = (rgba[100, 170, :3] + np.array([255, 0, 0])) / 2 if name == "overlay" else rgba[100, 170, :3]
        assert not hole.any() and veil[3] == 140 and np.abs(veil[:3].astype(int) - colour).max() <= 2


def test_crop():
    saliency = np.zeros((30, 40), np.float32)
    assert Format("crop").draw(None, predicted(saliency, (30, 40)), PHOTO) is None
    with pytest.raises(MMWXSODError, match="nothing to crop"):
        Format("crop").render(saliency, PHOTO)
    saliency[5:20, 8:12] = 1
    assert np.array_equal(Format("crop").draw(None, predicted(saliency, (30, 40)), PHOTO), PHOTO[5:20, 8:12])
    assert np.array_equal(Format("crop").render(saliency, PHOTO), PHOTO[5:20, 8:12])


def test_a_cutout_of_nothing_is_empty():
    assert not Format("cutout").draw(None, predicted(np.full((8, 8), 0.4), (30, 40)), PHOTO).any()


def test_blur_keeps_the_object_and_gives_it_no_halo():
    photo, saliency = RNG.integers(40, size=(256, 256, 3), dtype=np.uint8), np.zeros((256, 256), np.float32)
    photo[100:150, 100:150], saliency[100:150, 100:150] = 255, 1
    blurred = Format("blur").render(saliency, photo)
    assert (blurred[saliency == 1] == 255).all() and np.abs(blurred[saliency == 0] - 19.5).max() < 8


def test_memory_is_a_few_bytes_a_pixel():
    photo = cv2.resize(red_on_green(discs((600, 450, 400))), (4000, 3000))
    prediction = sees_red(photo)
    tracemalloc.start()
    Format("cutout").draw(sees_red, prediction, photo)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 4000 * 3000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("size", [(1, 1), (1, 4), (4, 1), (3, 1), (2, 40_000)])
def test_photos_that_opencv_could_take_for_scalars_or_refuse(name, size):
    photo, saliency = np.resize(PHOTO, (*size, 3)), np.ones(size, np.float32)
    before, own = photo.copy(), np.full(size, 254, np.uint8)
    picture = Format(name).render(saliency, photo)
    assert picture.shape[:2] == size and picture.dtype == np.uint8
    assert name in ("map", "mask", "overlay") or np.array_equal(picture[..., :3], photo)
    veiled = Format(name).draw(None, predicted(saliency, size), photo, own)
    assert name not in ("cutout", "crop", "blur") or np.abs(veiled.astype(int) - np.dstack([photo, own])).max() <= 1
    assert np.array_equal(photo, before)


@pytest.mark.parametrize("arguments", [("jpeg",), ("color", "greenish"), ("map", "red")])
def test_wrong_settings(arguments):
    with pytest.raises(MMWXSODError):
        Format(*arguments)


@pytest.mark.parametrize(("photo", "alpha"), [(None, None), (PHOTO[1:], None), (PHOTO / 255, None), (PHOTO, PHOTO)])
def test_wrong_photos(photo, alpha):
    with pytest.raises(MMWXSODError, match="size of its"):
        Format("cutout").draw(None, predicted(SALIENCY, (30, 40)), photo, alpha)
