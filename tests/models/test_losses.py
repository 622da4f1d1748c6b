import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmseg.structures import SegDataSample
from scipy.ndimage import gaussian_filter

from mmwxsod.errors import MMWXSODError
from mmwxsod.models import SaliencyBCELoss, SoftIoULoss, SSIMLoss, WeatherHead

LOSSES = [SaliencyBCELoss(), SSIMLoss(), SoftIoULoss()]


def oracle(p, t):
    def blur(x):
        return gaussian_filter(x, (0, 1.5, 1.5), mode="constant", radius=(0, 5, 5))

    mp, mt = blur(p), blur(t)
    vp, vt, cov = blur(p * p) - mp**2, blur(t * t) - mt**2, blur(p * t) - mp * mt
    ssim = (2 * mp * mt + 1e-4) * (2 * cov + 9e-4) / ((mp**2 + mt**2 + 1e-4) * (vp + vt + 9e-4))
    iou = [(a * b).sum() / (a + b - a * b).sum() for a, b in zip(p, t, strict=True)]
    return [-np.where(t, np.log(p), np.log(1 - p)).mean(), 1 - ssim.mean(), 1 - np.mean(iou)]


@settings(max_examples=30)
@given(st.integers(1, 24), st.integers(1, 24), st.integers(0, 99), st.sampled_from([1, 2]))
def test_losses_match_their_definitions(height, width, seed, channels):
    torch.manual_seed(seed)
    logits, masks = torch.randn(2, channels, height, width).double(), torch.randint(2, (2, height, width))
    masks[:, 0, 0] = 1
    p = logits[:, 0].sigmoid() if channels == 1 else logits.softmax(1)[:, 1]
    assert [loss(logits, masks).item() for loss in LOSSES] == pytest.approx(oracle(p.numpy(), masks.double().numpy()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("label", [0, 1, 255])
@pytest.mark.parametrize("z", [-6e4, 0, 6e4])
def test_losses_and_gradients_stay_finite(dtype, label, z):
    logits = torch.full((2, 1, 300, 300), z, dtype=dtype, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        total = sum(loss(logits, torch.full((2, 300, 300), label)) for loss in LOSSES)
    total.backward()
    assert total.isfinite() and logits.grad.isfinite().all()
    if label == 255 or z == (6e4 if label else -6e4):
        assert total.item() == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_an_image_with_no_mask_changes_nothing(loss):
    logits, masks = torch.randn(2, 2, 9, 9), torch.randint(2, (2, 9, 9))
    masks[1] = 255
    torch.testing.assert_close(loss(logits, masks), loss(logits[:1], masks[:1]))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_logits_of_an_unlabelled_border_do_not_matter(loss):
    logits, masks = torch.randn(1, 2, 12, 12, requires_grad=True), torch.randint(2, (1, 12, 12))
    masks[:, 4:7] = 255
    loss(logits, masks).backward()
    assert torch.equal(logits.grad[:, 1] == 0, masks == 255)


def test_many_classes_are_refused():
    with pytest.raises(MMWXSODError, match="num_classes=2"):
        SSIMLoss()(torch.zeros(1, 3, 4, 4), torch.zeros(1, 4, 4))


def test_weather_loss_leaves_out_missing_labels():
    head = WeatherHead(4, severity_weight=1)
    features = [torch.randn(3, 4, 1, 1)]
    logits = head.eval()(features)
    losses = head.loss(
        features, [SegDataSample(metainfo=meta) for meta in ({"weather": "snow"}, {"severity": 0.75}, {})]
    )
    torch.testing.assert_close(losses["loss_weather"], -logits["weather"][0].log_softmax(0)[2])
    torch.testing.assert_close(losses["loss_severity"], (logits["severity"][1].sigmoid() - 0.75).abs())
    with pytest.warns(UserWarning, match="no weather labels"):
        assert sum(head.loss(features, [SegDataSample()] * 3).values()) == 0
