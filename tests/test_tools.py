"""The tools that label real photos, measure a model on them, and refit its weather classifier."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from mmwxsod.apis.config import load_config
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.images import write_image
from mmwxsod.taxonomy import WEATHERS


def tool(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "tools" / f"{name}.py"))


def square(left, side=20):
    mask = np.zeros((100, 200), bool)
    mask[:side, left : left + side] = True
    return mask


PERSON, CAR, NOTHING = 1, 3, square(0, 0)
BONNET = np.pad(np.ones((15, 200), bool), ((85, 0), (0, 0)))


@pytest.mark.parametrize(
    ("salient", "proposals", "expected"),
    [
        (NOTHING, [], NOTHING),
        (square(0), [(square(0), 0.9, None)], square(0)),
        (square(0), [(square(0, 10), 0.25, None)], None),  # SAM sees something else there.
        (NOTHING, [(square(0), 0.9, CAR)], square(0)),  # a faint car that only the detector finds
        (NOTHING, [(square(0), 0.5, CAR)], None),
        (square(0), [(square(0), 0.9, CAR), (square(50), 0.9, CAR)], square(0) | square(50)),
        (square(0), [(square(0), 0.9, CAR), (square(50, 8), 0.9, CAR)], square(0)),  # far away
        (square(0), [(square(0), 0.9, PERSON), (square(50), 0.9, CAR)], square(0)),  # parked behind
        (NOTHING, [(square(20 * i), 0.9, PERSON) for i in range(9)], None),  # a crowd
        (square(0), [(square(0), 0.9, CAR), (BONNET, 0.9, CAR)], square(0)),
    ],
)
def test_a_photo_is_labelled_only_where_the_models_agree(salient, proposals, expected):
    labelling = tool("label_photos")
    mask = labelling["agreed_mask"](salient, [labelling["Proposal"](*each) for each in proposals])
    assert mask is None if expected is None else (mask == expected).all()


def test_calibration_error_is_taken_bin_by_bin():
    checks = [dict(right=right, confidence=sure) for right, sure in ((1, 0.55), (1, 0.55), (0, 0.95), (1, 0.95))]
    summary = tool("check_real_photos")["summarise"](checks)
    assert (summary["right"], summary["confidence"], summary["ece"]) == pytest.approx((0.75, 0.75, 0.45))


def test_refitting_learns_new_names_and_leaves_the_masks():
    refit, model = tool("refit_weather"), load_model("lite").model
    torch.manual_seed(0)
    inputs = torch.nn.functional.interpolate(torch.randn(12, 3, 6, 6), 96, mode="bilinear")
    names = torch.arange(12) % 3
    with torch.no_grad():
        before = model.infer(inputs)
    targets, kinds = torch.stack([names, -torch.ones(12)], 1), ["clean", "rain", "snow"] * 4
    features = refit["Pooler"](model)(inputs)
    refit["fit"](model, refit["Pooled"](features, targets, kinds, 0 * features), steps=200, rate=3e-3)
    with torch.no_grad():
        after = model.infer(inputs)
    assert after["weather"].argmax(1).equal(names) and not before["weather"].argmax(1).equal(names)
    assert (after["seg"].sigmoid() - before["seg"].sigmoid()).abs().mean() < 0.005


def test_refitting_jitter_does_not_lead_from_one_weather_to_another():
    torch.manual_seed(0)
    weather = torch.arange(2000) % 2
    # The first feature is the weather alone, two vary together with the scene, and the last with the camera alone.
    features = torch.stack([2.0 * weather, *[torch.randn(2000)] * 2, torch.zeros(2000)], 1)
    jitter = tool("refit_weather")["jitterer"](features, weather, torch.tensor([[0, 0, 0, 0.25]]))
    expected = torch.tensor([[1, 0, 0, 0], [0, 2, 1, 0], [0, 1, 2, 0], [0, 0, 0, 1]]) / 4
    assert torch.allclose(jitter(50_000).T.cov(), expected, atol=0.04)


def test_refitting_tells_real_photos_from_synthetic_and_unsorted_ones(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("rain/a.png", "clean/b.png", "input/c.png"):
        write_image(tmp_path / name, rng.integers(256, size=(64, 64, 3), dtype=np.uint8))
    write_image(tmp_path / "gt/c.png", square(0)[:64, :64] * np.uint8(255))
    steps = ("LoadImageFromFile", "LoadAnnotations", "PackSaliencyInputs")
    common = dict(data_root=str(tmp_path), pipeline=[dict(type=step) for step in steps])
    config = load_config("lite")
    config.train_dataloader.dataset.datasets = [
        dict(common, type="WXSODDataset", data_prefix=dict(img_path="input", seg_map_path="gt")),
        dict(common, type="WeatherPhotoDataset", data_prefix=dict(rain="rain", clean="clean")),
    ]
    np.random.seed(0)
    torch.manual_seed(0)
    pool = tool("refit_weather")["pool_training_data"]
    features, targets, kinds, camera_changes = pool(load_model("lite").model, config, 60)
    assert camera_changes.shape == (2, features.shape[1]) and camera_changes.any(1).all()
    assert len(features) == 60 and kinds.count("rain") == 12
    assert set(kinds) == {"rain", "clean", "unsorted", "synthetic"}
    for kind, (weather, severity) in zip(kinds, targets.tolist(), strict=True):
        name = WEATHERS[int(weather)]
        assert name != "clean" and severity > 0 if kind == "synthetic" else name == kind.replace("unsorted", "clean")
