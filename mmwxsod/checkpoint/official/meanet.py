"""MEANet's official checkpoints, from github.com/LiangBoCheng/MEANet."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without


def convert(theirs: State, ours: State) -> State:
    attention, scores = ([f"{name}{i}." for i in range(1, 6)] for name in ("mea", "S"))
    doubling = [f"trans_conv{i}." for i in (4, 3, 2, 1)]
    order = "encoder.", "reduce_sal", *attention, *doubling, "msg3.", "msg2.", "msg1.", "S_conv1.", *scores
    return match_in_order(under(without(theirs, "encoder.mbv.18."), *order), ours)
