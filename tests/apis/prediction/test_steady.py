import cv2
import numpy as np
import pytest

from mmwxsod.apis.prediction.predictor import Prediction
from mmwxsod.apis.prediction.video.steady import Steadier


def scene(seed, speed, contrast=1.0, length=10):
    """A textured square that moves over a textured background: each noisy frame, and where the square is."""
    rng = np.random.default_rng(seed)
    back, square = (
        cv2.resize(rng.uniform(low, low + 120, (side // 12, side // 12, 3)), (side, side))
        for low, side in ((10, 256), (120, 72))
    )
    for index in range(length):
        frame, truth, place = back.copy(), np.zeros((256, 256), np.float32), np.s_[90:162, 9 + speed * index :]
        frame[place][:, :72], truth[place][:, :72] = square, 1
        yield ((frame + rng.normal(0, 2, frame.shape)) * contrast).clip(0, 255).astype(np.uint8), truth


def steadied(clip, misses=()):
    """The masks from a model that is right except on the frames in `misses`."""
    steady = Steadier()
    for index, (frame, truth) in enumerate(clip):
        saliency = cv2.resize(truth * (index not in misses), (192, 160))
        yield steady(Prediction(truth.shape, None, None, None, saliency), frame).saliency > 0.5


@pytest.mark.parametrize("contrast", [1, 0.2])
@pytest.mark.parametrize("speed", [0, 3, 8])
def test_an_object_that_is_missed_for_two_frames_stays(speed, contrast):
    clip = list(scene(0, speed, contrast))
    for mask, (_, truth) in zip(steadied(clip, misses=(5, 6)), clip, strict=True):
        assert mask[truth > 0].mean() > 0.75


@pytest.mark.parametrize("contrast", [1, 0.2])
@pytest.mark.parametrize("speed", [3, 8, 19])
def test_nothing_trails_behind_what_moves(speed, contrast):
    clip = list(scene(1, speed, contrast))
    for mask, (_, truth) in zip(steadied(clip), clip, strict=True):
        assert not mask[cv2.dilate(truth, np.ones((7, 7))) == 0].any()


def test_nothing_lasts_beyond_a_cut():
    masks = list(steadied([*scene(2, 0, length=4), *scene(3, 0, length=1)], misses=[4]))
    assert masks[3].any() and not masks[4].any()
