import numpy as np
import pytest
import torch

from mmwxsod.engine import TriangularLR
from mmwxsod.models.layers.capsules import EMRouting
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.methods.iconet import AsymmetricConv

SIDE, ROWS, COLUMNS = 96, [0, 24, 48, 84], [0, 60, 36, 72]
# What the official network gives at those pixels, with the same weights.
OFFICIAL = {
    "saliency": [0.3839, 0.0872, 0.4971, 0.3372],
    "side1": [0.67, 0.5331, 0.6403, 0.5557],
    "side2": [0.3194, 0.33, 0.0877, 0.3104],
    "side3": [0.5059, 0.6892, 0.607, 0.8149],
    "side4": [0.4281, 0.4484, 0.468, 0.5007],
}
TOLERANCE = 3e-3  # A random ResNet magnifies rounding to 1e-3.


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("iconet", SIDE)
    logits = model.decode_head.logits(model.extract_feat(image), (SIDE, SIDE))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        values = resize(logits[name], (SIDE, SIDE)).sigmoid()[0, 0, ROWS, COLUMNS]
        assert values.tolist() == pytest.approx(expected, abs=TOLERANCE), name


@torch.no_grad()
def test_routing_matches_the_official_layer():
    routing, rng = EMRouting(8), np.random.default_rng(0)

    def draw(*shape):
        return torch.from_numpy(rng.random(shape, np.float32))

    for parameter in routing.parameters():
        parameter.copy_(draw(*parameter.shape) * 2 - 1)
    activations, poses = routing(draw(1, 8, 13, 13), draw(1, 128, 13, 13) * 2 - 1)
    assert activations[0, ::2, 0, 0].tolist() == pytest.approx([0.5101, 0.5148, 0.5165, 0.5338], abs=1e-4)
    assert activations[0, ::2, 6, 3].tolist() == pytest.approx([0.5103, 0.5254, 0.5358, 0.5286], abs=1e-4)
    assert poses[0, 1::33, 0, 0].tolist() == pytest.approx([-0.0479, -0.3717, -0.1761, -0.2646], abs=1e-4)
    assert poses[0, 1::33, 6, 3].tolist() == pytest.approx([0.4048, -0.0906, 0.0466, -0.4099], abs=1e-4)


@torch.no_grad()
def test_the_asymmetric_kernels_fuse_into_one():
    conv, x = AsymmetricConv(3, 4), torch.randn(2, 3, 5, 7) + 1
    conv(x)  # The norms get statistics.
    torch.testing.assert_close(conv.eval().fused()(x), conv(x))


def test_the_rate_is_a_triangle_for_each_group():
    optimizer = torch.optim.SGD([{"params": [torch.zeros(1)], "lr": lr} for lr in (3.0, 0.3)])
    scheduler, rates = TriangularLR(optimizer, end=5, by_epoch=False), []
    for _ in range(5):
        rates += [group["lr"] for group in optimizer.param_groups]
        optimizer.step()
        scheduler.step()
    assert rates == pytest.approx([1, 0.1, 2, 0.2, 3, 0.3, 2, 0.2, 1, 0.1])
