"""FSMINet's official checkpoint, whose decoder stages are listed coarsest first."""

from mmwxsod.checkpoint.official import State, match_in_order, under


def convert(theirs: State, ours: State) -> State:
    decoder = (f"decoder{level}" for level in range(1, 6))
    return match_in_order(under(theirs, "conv1", "bn1", "encoder", *decoder, "conv_out"), ours)
