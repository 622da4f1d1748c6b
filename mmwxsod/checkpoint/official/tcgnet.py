"""TCGNet's released format."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

UNUSED = (
    *(f"hr.{part}." for part in ("incre_modules", "downsamp_modules", "final_layer", "classifier")),
    *("capsnet.conv_out.", "capsnet.bn_out.", "ud.cbr0.", "ud.downsample3."),
)
ORDER = (
    "hr.",
    *(f"capsnet.{part}" for part in ("conv_trans", "bn_trans", "conv_m", "bn_m", "")),
    *("aspp", "ud.", "mm."),
    *(f"decoder.{part}." for i in (1, 2, 3) for part in (f"cbr{i}", f"cbr{i + 3}", f"eca{i}")),
    "",  # The rest is in our order already. A name keeps the place of its first match.
)


def convert(theirs: State, ours: State) -> State:
    theirs = without(theirs, *UNUSED)
    # Of this norm's channels, only the last is read.
    theirs |= {name: value[-1:] for name, value in under(theirs, "capsnet.bn_caps2.").items() if value.ndim}
    return match_in_order(under(theirs, *ORDER), ours)
