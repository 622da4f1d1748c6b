"""HDNet against numbers recorded from the official network and losses, holding the same weights."""

import pytest
import torch
from mmengine.optim import OptimWrapper

from mmwxsod.engine import TriangularLR
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.methods.hdnet import brightening_losses

OFFICIAL = {
    "saliency": [1.0731, -1.1848, -0.5697],
    "side1": [1.5186, 1.2427, 2.7201],
    "side2": [-0.161, -0.1993, -0.9989],
    "side3": [0.1533, 0.5382, -0.2862],
    "bright": [0.5289, 0.38, 0.4562],
    "curve": [-0.087, -0.0816, -0.0253],
}


@torch.no_grad()
def test_maps_and_brightening_losses_are_the_official_ones(seeded):
    model, image = seeded("hdnet", 64)
    maps = model.decode_head.logits(model.extract_feat(image), (64, 64))
    for name, values in OFFICIAL.items():
        assert resize(maps[name], (64, 64))[0, 0].diagonal()[10::21].tolist() == pytest.approx(values, abs=5e-3), name
    assert maps["side4"].mean().item() == pytest.approx(0.53912, abs=1e-4)
    losses = brightening_losses(maps["image"], maps["bright"], maps["curve"])
    assert [loss.item() for loss in losses.values()] == pytest.approx([0.31377, 1.7163e-5, 0.023475, 0.073481], 1e-3)


def test_a_black_image_has_finite_gradients():
    black = torch.zeros(1, 3, 16, 16, requires_grad=True)
    sum(brightening_losses(black, black, black).values()).backward()
    assert black.grad.isfinite().all()


def test_the_rate_is_a_triangle_except_where_it_is_constant():
    groups = [{"params": [torch.zeros(1)]}, {"params": [torch.zeros(1)], "constant_lr": True}]
    optimizer = OptimWrapper(torch.optim.SGD(groups, lr=1.0))
    scheduler, rates = TriangularLR(optimizer, end=3, by_epoch=False), []
    for _ in range(3):
        rates.append([group["lr"] for group in groups])
        optimizer.step()
        scheduler.step()
    assert rates == [[0.5, 1], [1, 1], [0.5, 1]]
