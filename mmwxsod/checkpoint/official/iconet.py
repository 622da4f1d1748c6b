"""The released format of ICON-R. It reads BGR."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

ASYMMETRIC = ("asyConv.square_", "asyConv.ver_", "asyConv.hor_")
ORDER = (
    "encoder.",
    *(f"dfa{i}.{part}" for i in range(1, 5) for part in (*ASYMMETRIC, "")),
    "ice",
    *(f"pwv.{part}" for part in ("conv_trans", "bn_trans", "conv_m", "bn_m", "")),
    "",  # The rest is in our order already. A name keeps the place of its first match.
)


def convert(theirs: State, ours: State) -> State:
    theirs = without(theirs, "ice1.conv_mask.", "ice2.conv_mask.", "pwv.fuse1.")  # These never run.
    theirs["encoder.conv1.weight"] = theirs["encoder.conv1.weight"].flip(1)
    return match_in_order(under(theirs, *ORDER), ours)
