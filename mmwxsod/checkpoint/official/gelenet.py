"""GeleNet's official checkpoints, from github.com/MathLee/GeleNet."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without


def convert(theirs: State, ours: State) -> State:
    stages = [f"backbone.{part}{i}." for i in range(1, 5) for part in ("patch_embed", "block", "norm")]
    unused = [f"{module}.SA{i}." for module in ("SWSAM_4", "DSWSAM_1") for i in (2, 3, 4)]
    return match_in_order(under(theirs, *stages) | without(theirs, "backbone.", *unused), ours)
