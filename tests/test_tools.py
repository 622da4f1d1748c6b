"""The tools that label real photos, measure a model on them, and refit its weather classifier."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from mmwxsod.checkpoint.loading import load_model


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
    refit["fit"](model, refit["Pooler"](model)(inputs), torch.stack([names, -torch.ones(12)], 1), steps=200)
    with torch.no_grad():
        after = model.infer(inputs)
    assert after["weather"].argmax(1).equal(names) and not before["weather"].argmax(1).equal(names)
    assert (after["seg"].sigmoid() - before["seg"].sigmoid()).abs().mean() < 0.005
