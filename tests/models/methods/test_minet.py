import pytest
import torch

from mmwxsod.models.layers.resize import resize

# From the official network with the same weights: each map's probability at three pixels, and its mean.
OFFICIAL = {
    "saliency": [0.4861, 0.4399, 0.5605, 0.4873],
    "side1": [0.446, 0.4705, 0.5036, 0.4559],
    "side2": [0.5586, 0.5955, 0.5168, 0.5259],
    "side3": [0.3039, 0.4097, 0.4366, 0.3928],
    "side4": [0.5989, 0.4951, 0.4473, 0.5245],
}


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("minet", 96)
    size = image.shape[2:]
    logits = model.decode_head.logits(model.extract_feat(image), size)
    assert list(logits) == list(OFFICIAL)
    for name, z in logits.items():
        p = resize(z.sigmoid(), size, align_corners=True)[0, 0]
        found = torch.stack([p[5, 9], p[48, 32], p[-7, -20], p.mean()])
        assert found.tolist() == pytest.approx(OFFICIAL[name], abs=1e-3), name
