"""The released format of A3Net on Res2Net-50."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

UNUSED = ("classifierp6.", "lam.conv_0.", "lam.SA.", *(f"CSC{stride}.SA." for stride in (16, 8, 4, 2)))


def convert(theirs: State, ours: State) -> State:
    order = ("layer_rgb.", *(f"Gate{i}." for i in range(5, 0, -1)), "")  # A name keeps the place of its first match.
    return match_in_order(under(without(theirs, *UNUSED), *order), ours)
