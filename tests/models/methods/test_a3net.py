import pytest
import torch

from mmwxsod.models.layers.resize import resize

SIDE, ROWS, COLUMNS = 64, [0, 16, 32, 56], [0, 40, 24, 48]
# What the official network gives at those pixels, with the same weights.
OFFICIAL = {
    "saliency": [0.5616, 0.5216, 0.4225, 0.5468],
    "side1": [0.4854, 0.4901, 0.5063, 0.4884],
    "side2": [0.4874, 0.4432, 0.4791, 0.4621],
    "side3": [0.4484, 0.4678, 0.5061, 0.4987],
    "side4": [0.4749, 0.4652, 0.4734, 0.461],
}
TOLERANCE = 1e-3


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("a3net", SIDE)
    logits = model.decode_head.logits(model.extract_feat(image), (SIDE, SIDE))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        values = resize(logits[name], (SIDE, SIDE)).sigmoid()[0, 0, ROWS, COLUMNS]
        assert values.tolist() == pytest.approx(expected, abs=TOLERANCE), name
