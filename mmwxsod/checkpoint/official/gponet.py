"""GPONet's released format. It reads BGR."""

from mmwxsod.checkpoint.official import State, match_in_order


def convert(theirs: State, ours: State) -> State:
    stem = "encoder.encoder.patch_embed1.proj.weight"
    return match_in_order({**theirs, stem: theirs[stem].flip(1)}, ours)
