"""HDNet's official checkpoint. Its `linearp1` never runs."""

from mmwxsod.checkpoint.official import State, match_in_order, under


def convert(theirs: State, ours: State) -> State:
    squeeze, classify = ([f"{name}{level}." for level in (5, 4, 3, 2)] for name in ("squeeze", "linearr"))
    return match_in_order(under(theirs, "bkbone.", "DCE.", *squeeze, "decoder.", *classify), ours)
