"""SAFINet's official checkpoints, from github.com/WangJianQin7/SAFINet."""

from mmwxsod.checkpoint.official import State, match_in_order, without


def convert(theirs: State, ours: State) -> State:
    return match_in_order(without(theirs, "encoder.mbv.18.", "fraf1.sa_no_sig.", "fraf1.SpatialCorrelation."), ours)
