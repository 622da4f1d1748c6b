"""The official checkpoints of WFANet and the compared methods.

Each module's `convert(theirs, ours)` renames one method's. Both are state dicts: the official one, and our
model's, for its names and shapes.
"""

from collections.abc import Mapping

from torch import Tensor

State = dict[str, Tensor]


def without(state: Mapping[str, Tensor], *prefixes: str) -> State:
    """`state`, less the entries under `prefixes`."""
    return {name: value for name, value in state.items() if not name.startswith(prefixes)}


def under(state: Mapping[str, Tensor], *prefixes: str) -> State:
    """The entries under `prefixes`, in the order of `prefixes`."""
    return {name: value for prefix in prefixes for name, value in state.items() if name.startswith(prefix)}


def match_in_order(theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor]) -> State:
    """Their tensors under our names, paired by their order. BatchNorm's counters, which old files lack, stay ours."""
    sources, targets = ([name for name in state if "num_batches_tracked" not in name] for state in (theirs, ours))
    for source, target in zip(sources, targets, strict=False):
        if theirs[source].shape != ours[target].shape:
            raise ValueError(f"{source} is {tuple(theirs[source].shape)}, but {target} is {tuple(ours[target].shape)}")
    if len(sources) != len(targets):
        raise ValueError(f"it has {len(sources)} tensors where {len(targets)} are needed")
    return {**ours, **{target: theirs[source] for source, target in zip(sources, targets, strict=True)}}
