"""CorrNet's official checkpoints, from github.com/MathLee/CorrNet."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

DECODER = "ca_x1.", "sa_x1.", "ca_x2.", "sa_x2.", "decoder", "s1.", "s2.", "s3."


def convert(theirs: State, ours: State) -> State:
    decoder = under(theirs, *(f"prediction_decoder.{name}" for name in DECODER))
    return match_in_order(without(theirs, "Corr45.conv2.", "prediction_decoder.") | decoder, ours)
