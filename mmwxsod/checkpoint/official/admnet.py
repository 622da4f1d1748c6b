"""ADMNet's official checkpoint, whose tensors are in our order."""

from mmwxsod.checkpoint.official import State, match_in_order


def convert(theirs: State, ours: State) -> State:
    return match_in_order(theirs, ours)
