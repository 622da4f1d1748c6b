import numpy as np
import pytest
import torch

from mmwxsod.models.layers.resize import resize

# From the official network with the same weights: each map's probability at three pixels, and its mean.
OFFICIAL = {
    "saliency": [0.5411, 0.4788, 0.5004, 0.5355],
    "side1": [0.5233, 0.5157, 0.4509, 0.4951],
    "side2": [0.4851, 0.4903, 0.4396, 0.4455],
    "side3": [0.4298, 0.4114, 0.4773, 0.4384],
    "side4": [0.4744, 0.4629, 0.4476, 0.4652],
}


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model = seeded("admnet", 64)[0].double()
    # Another CPU's fp32 rounding can flip a gate, so this is all fp64: the image, and its own statistics.
    image = torch.from_numpy(np.random.default_rng(0).standard_normal((1, 3, 64, 64)))
    for module in model.modules():
        module.training = isinstance(module, torch.nn.BatchNorm2d)
    size = image.shape[2:]
    logits = model.decode_head.logits(model.extract_feat(image), size)
    assert list(logits) == list(OFFICIAL)
    for name, z in logits.items():
        p = resize(z.sigmoid(), size, align_corners=True)[0, 0]
        found = torch.stack([p[5, 9], p[32, 21], p[-7, -20], p.mean()])
        assert found.tolist() == pytest.approx(OFFICIAL[name], abs=1e-3), name
