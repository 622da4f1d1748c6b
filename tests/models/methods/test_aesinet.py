"""AESINet against numbers recorded from the official network, holding the same weights.

Its graph needs a 7x7 map, so for the 64x64 image that map was padded as ours is. The graph is also compared alone.
"""

import numpy as np
import pytest
import torch

from mmwxsod.models.layers.resize import resize

OFFICIAL = {
    "saliency": [0.3206, 0.4023, 0.1945],
    "side1": [0.4837, 0.4791, 0.481],
    "side2": [0.4975, 0.4293, 0.5129],
    "side3": [0.4962, 0.4063, 0.4699],
    "side4": [0.487, 0.47, 0.6003],
}
OFFICIAL_GRAPH = [0.3577, 0.3457, 0.3731, 0.2618, 0.3486, 0.2339, 0.2522, 0]  # in each diagonal block, and past them


@torch.no_grad()
def test_maps_and_graph_are_the_official_ones(seeded):
    model, image = seeded("aesinet", 64)
    maps = model.decode_head.logits(model.extract_feat(image), (64, 64))
    for name, values in OFFICIAL.items():
        probabilities = resize(maps[name], (64, 64), align_corners=True).sigmoid()
        assert probabilities[0, 0].diagonal()[10::21].tolist() == pytest.approx(values, abs=2e-4), name
    x = 0.02 * torch.from_numpy(np.random.default_rng(1).standard_normal((1, 512, 15, 15), np.float32))
    assert model.decode_head.regions(x)[0, 0].diagonal()[::2].tolist() == pytest.approx(OFFICIAL_GRAPH, abs=2e-4)
