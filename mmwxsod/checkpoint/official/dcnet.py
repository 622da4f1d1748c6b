"""DC-Net-R's official checkpoint, in its training form. Sixteen convolutions of a block become four grouped ones."""

import torch

from mmwxsod.checkpoint.official import State, match_in_order, under, without

STAGES = [f"stage{level}." for level in ("1d", "2d", "3d", "4d", "B")]


def convert(theirs: State, ours: State) -> State:
    grouped = without(theirs, *(f"{stage}scale2_{branch}_" for stage in STAGES for branch in (2, 4, 8)))
    for name in under(theirs, *(f"{stage}scale2_1_" for stage in STAGES)):
        grouped[name] = torch.cat([theirs[name.replace("scale2_1_", f"scale2_{branch}_")] for branch in (1, 2, 4, 8)])
    encoders = [f"{part}_{i}." for i in (1, 2) for part in ("conv_in", "stage1", "stage2", "stage3", "stage4")]
    return match_in_order(under(grouped, *encoders, *STAGES, "side"), ours)
