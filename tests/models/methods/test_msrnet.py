"""MSRMNet against numbers recorded from the official network, holding the same weights.

That network takes only 384x384. For these it was built for 192, with its third stage's windows still shifted.
"""

import pytest
import torch

from mmwxsod.models.layers.resize import resize

OFFICIAL = {
    "saliency": [-0.0801, 2.2029, 0.3805],
    "side1": [0.1204, 1.2658, -1.0291],
    "side2": [-783.4106, 7170.6738, -371.9668],  # Large, since the shared norms are calibrated on one level.
    "side3": [24.9613, 324.7821, 167.6827],
    "side4": [12.605, 4.4274, 20.4881],
    "side5": [-3.4972, -8.3433, -3.1191],
}


@torch.no_grad()
def test_maps_are_the_official_ones(seeded):
    model, image = seeded("msrnet", 192)
    features = model.extract_feat(image)
    maps = model.decode_head.logits(features, (192, 192))
    for name, values in OFFICIAL.items():
        found = resize(maps[name], (192, 192))[0, 0].diagonal()[32::64].tolist()
        assert found == pytest.approx(values, rel=2e-3, abs=1e-3), name
    torch.testing.assert_close(model.decode_head(features)[:, 1:], maps["saliency"])
