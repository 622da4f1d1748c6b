import pytest
import torch

from mmwxsod.errors import MMWXSODError
from mmwxsod.models.heads.corner_aligned_head import align
from mmwxsod.models.methods.gelenet import GeleNetHead

# The official network's logits at three pixels, when it holds the seeded weights
OFFICIAL = {"saliency": [-0.0523, -0.5637, 0.0125]}


@torch.no_grad()
def test_it_gives_the_official_maps(seeded):
    model, inputs = seeded("gelenet", 64)
    logits = model.decode_head.logits(model.extract_feat(inputs), (64, 64))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        z = align(logits[name], (64, 64))[0, 0]
        assert z[(5, 30, 58), (41, 12, 60)].tolist() == pytest.approx(expected, abs=2e-3), name


def test_a_backbone_with_other_levels_is_refused():
    with pytest.raises(MMWXSODError, match="needs 4 feature maps, and the backbone gives 5"):
        GeleNetHead([16, 24, 32, 96, 320])
