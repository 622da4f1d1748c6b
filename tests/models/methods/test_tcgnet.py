import pytest
import torch

from mmwxsod.models.layers.resize import resize

SIDE, ROWS, COLUMNS = 96, [0, 24, 48, 84], [0, 60, 36, 72]
# What the official network gives at those pixels, with the same weights.
OFFICIAL = {
    "saliency": [0.8242, 0.8853, 0.9088, 0.7272],
}
TOLERANCE = 1e-2  # A random HRNet magnifies rounding to 4e-3.


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("tcgnet", SIDE)
    logits = model.decode_head.logits(model.extract_feat(image), (SIDE, SIDE))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        values = resize(logits[name], (SIDE, SIDE)).sigmoid()[0, 0, ROWS, COLUMNS]
        assert values.tolist() == pytest.approx(expected, abs=TOLERANCE), name
