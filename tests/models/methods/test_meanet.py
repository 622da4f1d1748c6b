import pytest
import torch

from mmwxsod.models.heads.corner_aligned_head import align
from mmwxsod.models.methods.meanet import sobel_edges

# The official network's logits at three pixels, when it holds the seeded weights
OFFICIAL = {
    "saliency": [-0.238, -0.1349, -0.7879],
    "side1": [-0.6198, 0.3184, -0.3983],
    "side2": [-0.0012, 0.6632, 0.4123],
    "side3": [0.0788, 0.2955, 0.2825],
    "side4": [0.3832, -0.5728, 0.9841],
    "edge0": [-0.0147, 0.0644, 0.3175],
    "edge1": [-0.2928, 0.2428, 0.3969],
    "edge2": [0.4133, 0.3125, -0.18],
    "edge3": [0.0982, 0.0622, 0.4925],
    "edge4": [1.1121, 0.981, -0.0557],
}


@torch.no_grad()
def test_it_gives_the_official_maps(seeded):
    model, inputs = seeded("meanet", 64)
    logits = model.decode_head.logits(model.extract_feat(inputs), (64, 64))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        z = align(logits[name], (64, 64))[0, 0]
        assert z[(5, 30, 58), (41, 12, 60)].tolist() == pytest.approx(expected, abs=2e-3), name


def test_edges_lie_on_both_sides_of_a_contour_and_avoid_unlabelled_pixels():
    masks = torch.tensor([0, 0, 0, 1, 1, 1, 1, 255], dtype=torch.uint8).expand(1, 3, 8)
    assert sobel_edges(masks).tolist() == [[[0, 0, 1, 1, 0, 0, 255, 255]] * 3]


def test_a_lone_diagonal_neighbour_makes_no_edge():
    masks = torch.zeros(1, 5, 5, dtype=torch.uint8)
    masks[0, 2, 2] = 1
    assert sobel_edges(masks)[0].nonzero().tolist() == [[1, 2], [2, 1], [2, 3], [3, 2]]
