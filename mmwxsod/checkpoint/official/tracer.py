"""TRACER's official checkpoint, whose edge module comes before the EfficientNet and holds a norm that never runs."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

EDGE = "model.Frequency_Edge_Module1."


def convert(theirs: State, ours: State) -> State:
    used = without(theirs, f"{EDGE}UAM.bn.")
    return match_in_order(under(used, "model._", EDGE, "rfb", "agg", "ObjectAttention"), ours)
