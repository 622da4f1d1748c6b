import numpy as np
import pytest
import torch

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import IGNORE_INDEX
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.methods.gponet import GenerateDetail, GPONetHead
from mmwxsod.structures import Batch

SIDE, ROWS, COLUMNS = 64, [0, 16, 32, 56], [0, 40, 24, 48]
# What the official network gives at those pixels, with the same weights.
OFFICIAL = {
    "saliency": [0.5165, 0.6611, 0.5894, 0.5675],
    "side1": [0.4104, 0.6232, 0.5534, 0.5],
    "side2": [0.4465, 0.4648, 0.4891, 0.4387],
    "side3": [0.4537, 0.4606, 0.4505, 0.4445],
    "side4": [0.5219, 0.6346, 0.5644, 0.5931],
    "detail1": [0.4991, 0.5583, 0.5721, 0.4931],
    "detail2": [0.4424, 0.5732, 0.5313, 0.6294],
    "detail3": [0.4527, 0.4776, 0.4589, 0.5727],
    "detail4": [0.5251, 0.5908, 0.5358, 0.6113],
}
TOLERANCE = 5e-4


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("gponet", SIDE)
    logits = model.decode_head.logits(model.extract_feat(image), (SIDE, SIDE))
    assert logits.keys() == OFFICIAL.keys()
    for name, expected in OFFICIAL.items():
        values = resize(logits[name], (SIDE, SIDE)).sigmoid()[0, 0, ROWS, COLUMNS]
        assert values.tolist() == pytest.approx(expected, abs=TOLERANCE), name


def test_details_are_the_outline_and_the_edges_inside_it():
    image, mask = np.zeros((40, 40, 3), np.uint8), np.zeros((40, 40), np.uint8)
    image[:, 20:], mask[10:30, 10:30], mask[:4] = 255, 1, IGNORE_INDEX
    detail = GenerateDetail()({"img": image, "gt_seg_map": mask})["gt_detail_map"]
    assert detail[20, 9:11].any() and detail[20, 19:21].any()
    assert not detail[:8].any() and not detail[20, 12:18].any()


def test_details_are_learnt_only_where_there_is_a_label():
    head, masks = GPONetHead([4, 4], channels=4), torch.zeros(1, 16, 16, dtype=torch.uint8)
    masks[:, :8] = IGNORE_INDEX
    logits = {name: torch.zeros(1, 1, 16, 16) for name in ("saliency", *head.names)}
    logits["detail1"][:, :, :8] = 9
    batch = Batch([{}], masks.flatten(), [(16, 16)])
    with pytest.raises(MMWXSODError, match="GenerateDetail"):
        head.loss_by_feat(logits, batch)
    batch.extras["gt_detail_map"] = torch.zeros(1, 1, 16, 16)
    assert head.loss_by_feat(logits, batch)["loss_detail1"].item() == pytest.approx(3 * np.log(2))
