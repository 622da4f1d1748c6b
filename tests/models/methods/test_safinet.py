import pytest
import torch

from mmwxsod.models.heads.corner_aligned_head import align

# The official network's logits at three pixels, when it holds the seeded weights
OFFICIAL = {
    "saliency": [3.4623, 3.0754, 3.3036],
    "side1": [-3.2352, -4.761, -4.4115],
    "side2": [2.1846, 2.0851, 1.729],
    "side3": [1.4022, 1.2051, 0.569],
    "side4": [0.1813, 0.0922, -0.2207],
}


@torch.no_grad()
def test_it_gives_the_official_maps(seeded):
    model, inputs = seeded("safinet", 96)
    # Three passes through random BatchNorm and ReLU layers blow rounding up to 0.2. Opening most ReLUs stops that.
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.train().bias.add_(1)
    model.decode_head.logits(model.extract_feat(inputs), (96, 96))
    model.eval()
    logits = model.decode_head.logits(model.extract_feat(inputs), (96, 96))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        z = align(logits[name], (96, 96))[0, 0]
        assert z[(5, 30, 58), (41, 12, 60)].tolist() == pytest.approx(expected, abs=2e-3), name
