"""AESINet-V's official checkpoint. Its `lineA` never runs."""

from mmwxsod.checkpoint.official import State, match_in_order, under

GRAPH = "enhancer.gcnlayer.gcnlayer."


def convert(theirs: State, ours: State) -> State:
    levels = [f"enhancer.{name}." for name in ("o1", "o2", "o3", "e4", "e5")]
    graphs = [
        f"{GRAPH}gconv.{name}."
        for i, reach in ((1, 4), (2, 2), (3, 1))  # The authors number a graph's layers in two ways.
        for name in (f"gcn{i}", f"bn{i}", f"Att{i}", f"mlpCA{reach}", f"lineA{reach}")
    ]
    dsim = f"{GRAPH}proj.", *graphs, f"{GRAPH}gconv.lineFu.", "enhancer.gcnlayer.conv."
    decoder = [f"decoder.{name}{level}." for name in ("decoder", "S") for level in range(1, 6)]
    return match_in_order(under(theirs, "encoder.", *levels, *dsim, *decoder), ours)
