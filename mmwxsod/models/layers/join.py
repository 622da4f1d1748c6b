"""Concatenating maps without losing the channels-last layout."""

import torch
from torch import Tensor


def join_channels(*maps: Tensor) -> Tensor:
    """All along the channels, channels-last. `cat` drops that layout for a map that is expanded or has one channel."""
    if torch.jit.is_tracing():  # What runs a trace chooses its own layouts, and would copy for each permutation.
        return torch.cat(maps, dim=1)
    return torch.cat([x.permute(0, 2, 3, 1) for x in maps], dim=3).permute(0, 3, 1, 2)
