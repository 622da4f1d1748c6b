"""SeaNet's official checkpoints, from github.com/MathLee/SeaNet."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

UNUSED = "backbone.features.18.", "dsmm.ChannelCorrelation.conv2.", "esam.ChannelCorrelation.conv2."


def convert(theirs: State, ours: State) -> State:
    matching = [name for i in (3, 4) for name in (f"conv5_conv{i}.", f"dsmm.fuse{i}.", f"dsmm.smooth{i}.")]
    edges = [name for i in (1, 2) for name in (f"esam.smooth{i}.", f"esam.eeu{i}.")]
    order = (
        "backbone.",
        *matching,
        "dsmm.ChannelCorrelation.",
        *edges,
        "esam.ChannelCorrelation.",
        "prediction_decoder.",
    )
    return match_in_order(under(without(theirs, *UNUSED), *order), ours)
