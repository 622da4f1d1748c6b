"""MINet's official checkpoint, whose MI modules hold a convolution and a BatchNorm for each channel."""

import torch

from mmwxsod.checkpoint.official import State, match_in_order, under


def convert(theirs: State, ours: State) -> State:
    ordered = under(theirs, "encoder", *(f"decoder{level}" for level in range(1, 6)), "conv_out")
    state: State = {}
    for name, value in ordered.items():
        module, is_per_channel, rest = name.partition(".Pconv.")
        if name.endswith(".Dconv.0.conv.0.weight"):  # The module's first tensor. In ours, the mix comes before it.
            module = name.partition(".Dconv.")[0]
            state[f"{module}.mix"] = _joined(theirs, module, "conv.0.weight").flatten(1).T.contiguous()
        if not is_per_channel:
            state[name] = value
        elif rest.startswith("0.conv.1.") and value.ndim:
            state[name] = _joined(theirs, module, rest.removeprefix("0."))
    return match_in_order(state, ours)


def _joined(theirs: State, module: str, name: str) -> torch.Tensor:
    """The tensor `name` of all of a module's channels."""
    channels = len(theirs[f"{module}.Dconv.0.conv.0.weight"])
    return torch.cat([theirs[f"{module}.Pconv.{channel}.{name}"] for channel in range(channels)])
