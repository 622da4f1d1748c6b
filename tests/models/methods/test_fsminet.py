import pytest
import torch

from mmwxsod.models.layers.resize import resize

# From the official network with the same weights: each map's probability at three pixels, and its mean.
OFFICIAL = {
    "saliency": [0.1817, 0.986, 0.9887, 0.8454],
    "side1": [0.0004, 0.0284, 0.9999, 0.2031],
    "side2": [0.0994, 0.1334, 0.9912, 0.57],
    "side3": [0.9702, 0.0002, 0.0182, 0.1288],
    "side4": [0.0855, 0.0063, 0.0065, 0.067],
    "side5": [0.7178, 0.329, 0.2407, 0.3792],
}


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("fsminet", 128)
    size = image.shape[2:]
    logits = model.decode_head.logits(model.extract_feat(image), size)
    assert list(logits) == list(OFFICIAL)
    for name, z in logits.items():
        p = resize(z, size, align_corners=True).sigmoid()[0, 0]
        found = torch.stack([p[5, 9], p[64, 42], p[-7, -20], p.mean()])
        assert found.tolist() == pytest.approx(OFFICIAL[name], abs=1e-3), name
