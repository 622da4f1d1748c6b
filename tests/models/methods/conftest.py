import numpy as np
import pytest
import torch

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.zoo import CONFIGS


def seeded_model(name, side):
    """A method with seeded weights, its BatchNorm calibrated on two seeded images, and the first of those."""
    model, rng = build_model(load_config(next(CONFIGS.glob(f"{name}/*.py")))), np.random.default_rng(0)
    inputs = torch.from_numpy(rng.random((2, 3, side, side), np.float32))
    inputs = inputs + torch.nn.functional.interpolate(inputs[:, :, :4, :4], side, mode="bilinear")
    inputs = model.data_preprocessor.normalize(inputs / 2)
    seed_weights(model, inputs, rng)
    return model, inputs[:1]


def seed_weights(model, inputs, rng, norm_shift=0):
    """Draw the weights, and calibrate BatchNorm on `inputs`.

    A deep random network magnifies rounding errors. With 1 added to each BatchNorm, fewer ReLUs sit at their bend,
    and it does so far less.
    """
    with torch.no_grad():
        for key, weight in model.named_parameters():
            noise = torch.from_numpy(rng.random(weight.shape, np.float32)) * 2 - 1
            is_scale = weight.ndim == 1 and key.endswith("weight")
            weight.copy_(noise * weight[0].numel() ** -0.5 if weight.ndim > 1 else is_scale + 0.1 * noise)
        model.eval()
        for norm in model.modules():
            if isinstance(norm, torch.nn.modules.batchnorm._BatchNorm):
                norm.train().momentum = 1.0
                norm.bias += norm_shift
        model.decode_head.logits(model.extract_feat(inputs), inputs.shape[2:])
    model.eval()


@pytest.fixture
def seeded():
    return seeded_model


@pytest.fixture
def seed():
    return seed_weights
