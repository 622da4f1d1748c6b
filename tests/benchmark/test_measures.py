import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwxsod.benchmark import measures, score_arrays, score_folders
from mmwxsod.benchmark.measures import measure
from mmwxsod.benchmark.object_size import size_class
from mmwxsod.errors import MMWXSODError

SOD = Path(__file__).parents[3] / "shared/data/sod"
SCALARS = ("mae", "s", "f_adp", "e_adp")


@st.composite
def pairs(draw):
    """Small maps and masks, most of them degenerate in some way."""
    shape = draw(st.integers(1, 24)), draw(st.integers(2, 24))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    mask = np.zeros(shape, np.uint8)
    match draw(st.sampled_from(["empty", "full", "pixel", "border", "box", "box", "soft", "soft"])):
        case "full":
            mask[:] = 255
        case "pixel":
            mask[tuple(random.integers(shape))] = 255
        case "border":
            mask[draw(st.sampled_from([np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1], np.s_[-1, -1]]))] = 255
        case "box":
            top, left = random.integers(shape)
            mask[top : top + random.integers(1, 12), left : left + random.integers(1, 12)] = 255
        case "soft":
            mask[:] = random.integers(126, 132, shape)
    low, high = sorted(random.integers(256, size=2))
    prediction = {
        "constant": np.full(shape, draw(st.sampled_from([0, 255, low]))),
        "noise": random.integers(256, size=shape),
        "narrow": random.integers(low, high + 1, shape),
        "few greys": random.choice([0, 51, 85, 102, 255], shape, p=[0.5, 0.2, 0.1, 0.1, 0.1]),  # Ties with 2 * mean.
        "perfect": mask,
        "inverted": 255 - mask,
    }
    return prediction[draw(st.sampled_from(list(prediction)))].astype(np.uint8), mask


def assert_agrees(ours, expected):
    for key, value in expected.items():
        np.testing.assert_allclose(getattr(ours, key), value, rtol=0, atol=1e-9, equal_nan=False, err_msg=key)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(pair=pairs())
def test_measures_follow_their_definitions(oracle, pair):
    assert_agrees(measure(*pair), oracle(*pair))


def has_flat_quadrant(prediction, mask):
    """Whether a quadrant is constant in map and mask, where the peer gives 0 or 1 by rounding noise."""
    truth = mask > 128
    row, column = np.argwhere(truth).mean(axis=0).round().astype(int) + 1
    quadrants = (part for half in np.split(prediction + 256.0 * truth, [row]) for part in np.split(half, [column], 1))
    return any(part.size > 1 and np.ptp(part) == 0 and part.flat[0] % 256 for part in quadrants)


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("py_sod_metrics")


@settings(max_examples=1000, deadline=None, derandomize=True)
@given(pair=pairs())
def test_measures_agree_with_pysodmetrics(peer, pair):
    results = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for metric in (peer.MAE(), peer.Smeasure(), peer.Fmeasure(), peer.Emeasure(), peer.WeightedFmeasure()):
            metric.step(*pair)
            results |= metric.get_results()
    curves = np.array([results["pr"]["p"], results["pr"]["r"], results["fm"]["curve"], results["em"]["curve"]])
    expected = dict(mae=results["mae"], f_adp=results["fm"]["adp"], e_adp=results["em"]["adp"], wf=results["wfm"])
    if np.isfinite(results["sm"]) and not ((pair[1] > 128).any() and has_flat_quadrant(*pair)):
        expected["s"] = results["sm"]
    assert_agrees(measure(*pair, weighted_f=True), expected | dict(curves=curves[:, ::-1]))


def test_every_stretch_lands_on_the_same_levels():
    mask = np.full((1, 256), 255, np.uint8)
    for low in range(0, 255, 9):
        for high in range(low + 1, 256, 3):
            prediction = np.arange(256, dtype=np.uint8).clip(low, high)[None]
            levels = ((prediction / 255 - low / 255) / (high / 255 - low / 255) * 255).astype(np.uint8)
            assert (measure(prediction, mask).curves[1] == (np.arange(256) <= levels.T).mean(axis=0)).all()


def test_weighted_f_follows_its_definition():
    prediction = np.random.default_rng(0).integers(256, size=(20, 22), dtype=np.uint8)
    prediction[0, :2] = 0, 255
    truth = np.zeros((20, 22), bool)
    truth[1:9, 8:15] = True  # The nearest pixel of a box is never a tie.
    error, missed, false = np.abs(prediction / 255 - truth), 0, 0
    offsets = [(dy, dx) for dy in range(-3, 4) for dx in range(-3, 4)]
    kernel = np.array([np.exp(-(dy**2 + dx**2) / 50) for dy, dx in offsets])
    for y, x in np.ndindex(truth.shape):
        if truth[y, x]:
            near = [error[np.clip(y + dy, 1, 8), np.clip(x + dx, 8, 14)] * (y + dy >= 0) for dy, dx in offsets]
            missed += min(error[y, x], near @ kernel / kernel.sum())
        else:
            false += error[y, x] * (2 - 0.5 ** (np.hypot(y - np.clip(y, 1, 8), x - np.clip(x, 8, 14)) / 5))
    recall, precision = 1 - missed / 56, (56 - missed) / (56 - missed + false)
    ours = measure(prediction, truth * np.uint8(255), weighted_f=True)
    assert ours.wf == pytest.approx(2 * recall * precision / (recall + precision), abs=1e-12)


def test_a_zero_one_mask_any_memory_layout_and_pickling_change_nothing(make_set):
    _, (prediction,), (mask,) = make_set(1)
    expected = vars(measure(prediction, mask, weighted_f=True))
    flipped = (array[::-1, ::-1].copy()[::-1, ::-1] for array in (prediction, mask))
    for pair in ((prediction, mask // 255), map(np.asfortranarray, (prediction, mask)), flipped):
        assert_agrees(pickle.loads(pickle.dumps(measure(*pair, weighted_f=True))), expected)


def test_counts_stay_exact_past_float32():
    mask = np.zeros((4200, 4202), np.uint8)
    mask[1, 1] = 255  # That leaves an odd count, above 2^24, in one bin of the last quadrant.
    mask[0, 1] = mask[2, 1] = 255
    assert measures._count_quadrants(0 * mask, mask // 255).sum() == mask.size
    assert measure(mask, mask).curves[0, 0] == 3 / mask.size


@pytest.mark.parametrize("prediction", [np.zeros((4, 5), np.uint8), np.zeros((4, 4)), np.zeros((4, 4, 1), np.uint8)])
def test_other_shapes_and_types_are_refused(prediction):
    with pytest.raises(MMWXSODError, match="uint8"):
        measure(prediction, np.zeros((4, 4), np.uint8))


def test_object_sizes_include_the_papers_bounds():
    assert [size_class(n / 100) for n in (0, 5, 6, 29, 30, 100)] == ["small"] * 2 + ["middle"] * 2 + ["large"] * 2


def test_a_sets_scores_come_from_its_mean_curves(oracle, make_set):
    _, maps, masks = make_set(6)
    images = [oracle(*pair) for pair in zip(maps, masks, strict=True)]
    precision, recall, f, e = curves = np.mean([image["curves"] for image in images], axis=0)
    expected = {key: np.mean([image[key] for image in images]) for key in SCALARS}
    expected |= dict(n=6, f_mean=f.mean(), f_max=f.max(), e_mean=e.mean(), e_max=e.max())
    expected["f_max_pooled"] = (1.3 * precision * recall / (0.3 * precision + recall)).max()
    result = score_arrays(maps, masks)
    assert result.scores() == {"all": pytest.approx(expected, abs=1e-12), "by_weather": {}}
    np.testing.assert_allclose([result.curves()[key] for key in ("precision", "recall", "f", "e")], curves, atol=1e-12)


@pytest.mark.skipif(not SOD.is_dir(), reason="needs PiCANet's published maps of the SOD set")
def test_published_maps_get_their_known_scores():
    scores = score_folders(SOD / "PiCANet", SOD / "gt", weighted_f=True)["PiCANet"].scores()["all"]
    assert scores == pytest.approx(json.loads((SOD / "expected.json").read_text()) | {"n": 300}, abs=1e-9, rel=0)
