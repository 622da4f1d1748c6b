"""DC-Net against numbers recorded from the official network, holding the same weights."""

import numpy as np
import pytest
import torch

from mmwxsod.models.layers.dilated_conv import DilatedConv
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.methods.dcnet import AddContourBand

OFFICIAL = {
    "saliency": [0.5192, 0.5986, 0.602],
    "side1": [0.6505, 0.595, 0.6019],
    "side2": [0.4235, 0.4844, 0.5484],
    "side3": [0.5387, 0.5353, 0.5059],
    "side4": [0.6321, 0.5925, 0.5885],
    "contour1": [0.5027, 0.4178, 0.5581],
    "contour2": [0.3365, 0.387, 0.4214],
    "contour3": [0.5074, 0.3997, 0.5497],
    "contour4": [0.4081, 0.498, 0.5138],
    "location1": [0.4597, 0.4917, 0.4134],
    "location2": [0.5318, 0.5202, 0.6597],
    "location3": [0.2682, 0.5028, 0.6068],
    "location4": [0.3983, 0.2775, 0.3531],
}


@torch.no_grad()
def test_maps_are_the_official_ones(seeded):
    model, image = seeded("dcnet", 64)
    features = model.extract_feat(image)
    maps = model.decode_head.logits(features, (64, 64))
    for name, values in OFFICIAL.items():
        probabilities = resize(maps[name], (64, 64)).sigmoid()
        assert probabilities[0, 0].diagonal()[10::21].tolist() == pytest.approx(values, abs=1e-3), name
    torch.testing.assert_close(model.decode_head(features)[:, 1:], maps["saliency"])


def test_thin_groups_train_in_bf16_with_channels_last():
    conv = DilatedConv(32, 8, 3, padding=3, dilation=3, groups=4).to(memory_format=torch.channels_last)
    x = torch.randn(2, 32, 32, 32).contiguous(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        (gradient,) = torch.autograd.grad(conv(x).float().square().sum(), conv.weight)
    (expected,) = torch.autograd.grad(torch.nn.Conv2d.forward(conv, x).square().sum(), conv.weight)
    assert (gradient - expected).norm() < 0.02 * expected.norm()


def test_the_band_lies_inside_the_contour_and_skips_unlabelled_pixels():
    labels = np.zeros((48, 48), np.uint8)
    labels[4:44, 4:44], labels[22:26, 22:26] = 1, 255
    expected = (labels > 0).astype(np.uint8)
    expected[9:39, 9:39] = 0
    np.testing.assert_array_equal(AddContourBand()({"gt_seg_map": labels})["gt_edge_map"], expected)
