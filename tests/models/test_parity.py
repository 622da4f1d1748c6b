"""The paper's network against numbers that the authors' code (github.com/C-water/WXSOD) gave for the same weights."""

import numpy as np
import torch

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.deploy.fold import fold

SALIENCY = [0.265643, 0.163541, 0.447092, 0.372607, 0.322077, 0.50522]
WEATHER_LOGITS = [1.70213, 0.21403, 0.87797, 0.02474, -0.38634, 1.11043, -0.19356, -1.06278, -1.457]


def seeded_wfanet():
    model = build_model(load_config("wfanet_pvtv2-b2-r18_1xb6-52e-release_wxsod-384x384")).eval()
    rng = np.random.default_rng(0)
    for name, value in sorted(model.state_dict().items()):
        if value.is_floating_point():
            noise = torch.from_numpy(rng.random(value.shape, np.float32)) * 2 - 1
            if value.ndim > 1 and name.endswith("weight"):
                value.copy_(noise * (4 / value[0].numel()) ** 0.5)
            else:
                value.copy_(name.endswith(("weight", "running_var")) + 0.1 * noise)
    coarse = torch.from_numpy(rng.standard_normal((1, 3, 12, 12), np.float32))
    return model, torch.nn.functional.interpolate(coarse, 384, mode="bilinear")


def samples_of(saliency):
    return saliency[[0, 0, 100, 191, 250, 383], [0, 200, 383, 192, 77, 383]]


@torch.no_grad()
def test_the_network_and_its_folded_form_give_the_authors_outputs():
    model, inputs = seeded_wfanet()
    for logits in (model.infer(inputs), fold(model).infer(inputs)):
        np.testing.assert_allclose(samples_of(logits["seg"][0, 1].sigmoid()), SALIENCY, atol=2e-5, rtol=0)
        np.testing.assert_allclose(logits["weather"][0], WEATHER_LOGITS, atol=1e-4, rtol=0)
