import pytest
import torch

from mmwxsod.models.heads.corner_aligned_head import align

# The official network's logits at three pixels, when it holds the seeded weights
OFFICIAL = {
    "saliency": [0.3217, 0.1581, 0.4265],
    "side1": [-0.2394, -2.2845, -0.3754],
    "side2": [-0.5594, -1.1579, 0.7814],
}
OFFICIAL_EDGES = {"edges1": [1.39, -0.3325, -0.3667], "edges2": [0.3706, 0.3874, -0.8167]}


@torch.no_grad()
def test_it_gives_the_official_maps(seeded):
    model, inputs = seeded("seanet", 64)
    logits = model.decode_head.logits(model.extract_feat(inputs), (64, 64))
    assert logits.keys() == OFFICIAL.keys() | OFFICIAL_EDGES.keys()
    for name, expected in OFFICIAL.items():
        z = align(logits[name], (64, 64))[0, 0]
        assert z[(5, 30, 58), (41, 12, 60)].tolist() == pytest.approx(expected, abs=2e-3), name
    for name, expected in OFFICIAL_EDGES.items():
        assert logits[name][0, 0, (3, 14, 29), (20, 7, 30)].tolist() == pytest.approx(expected, abs=2e-3), name
