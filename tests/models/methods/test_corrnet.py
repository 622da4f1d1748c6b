import pytest
import torch

from mmwxsod.models.heads.corner_aligned_head import align
from mmwxsod.models.layers.dilated_conv import DilatedConv

# The official network's logits at three pixels, when it holds the seeded weights
OFFICIAL = {
    "saliency": [0.1369, 0.1505, 0.6039],
    "side1": [-0.3198, -0.2471, 0.1318],
    "side2": [0.1759, 0.064, 0.285],
    "side3": [0.3792, 0.3421, -0.0044],
}


@torch.no_grad()
def test_it_gives_the_official_maps(seeded):
    model, inputs = seeded("corrnet", 64)
    logits = model.decode_head.logits(model.extract_feat(inputs), (64, 64))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        z = align(logits[name], (64, 64))[0, 0]
        assert z[(5, 30, 58), (41, 12, 60)].tolist() == pytest.approx(expected, abs=2e-3), name


@pytest.mark.parametrize("size", [(12, 8), (9, 8)])
def test_a_dilated_convolution_trains_as_it_predicts(size):
    conv, x = DilatedConv(3, 3, 3, padding=4, dilation=4, groups=3, bias=False), torch.randn(2, 3, *size)
    torch.testing.assert_close(conv.train()(x), conv.eval()(x))
