"""Making an optimiser's step cost a few kernels, not a few for each parameter."""

from typing import Any

import torch
from mmengine.utils import digit_version
from torch.optim import Adam, AdamW, Optimizer


def speed_up(optimizer: Optimizer, fuse: bool) -> None:
    """Merge groups with equal settings (`paramwise_cfg` makes one for each parameter), and use fused Adam."""
    merged: dict[str, dict[str, Any]] = {}
    for group in optimizer.param_groups:
        settings = {key: value for key, value in group.items() if key != "params"}
        if trained := [parameter for parameter in group["params"] if parameter.requires_grad]:
            merged.setdefault(repr(sorted(settings.items())), {**settings, "params": []})["params"] += trained
    optimizer.param_groups[:] = merged.values()
    for group in optimizer.param_groups:
        can_fuse = group["params"][0].is_cuda or digit_version(torch.__version__) >= digit_version("2.4")
        if fuse and can_fuse and type(optimizer) in (Adam, AdamW) and group["fused"] is group["foreach"] is None:
            group["fused"] = True


def match_layouts(optimizer: Optimizer) -> None:
    """Lay resumed state out as its parameter is: fused kernels walk memory, and --fp32 may have changed since."""
    for parameter, state in optimizer.state.items():
        for key, value in state.items():
            if isinstance(value, torch.Tensor) and value.ndim > 1 and value.shape == parameter.shape:
                state[key] = torch.empty_like(parameter).copy_(value)
