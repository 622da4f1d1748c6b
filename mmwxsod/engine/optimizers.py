"""Making an optimiser's step cost a few kernels, not a few for each parameter."""

from typing import Any

import torch
from mmengine.optim import OptimWrapperDict
from mmengine.runner import Runner
from mmengine.utils import digit_version
from torch.optim import Adam, AdamW, Optimizer


def wrappers_of(runner: Runner) -> list[Any]:
    """The run's one optimiser wrapper, or its several."""
    wrapper = runner.optim_wrapper
    return list(wrapper.values()) if isinstance(wrapper, OptimWrapperDict) else [wrapper]


def schedulers_of(runner: Runner) -> list[Any]:
    schedulers = runner.param_schedulers or []
    return [each for group in schedulers.values() for each in group] if isinstance(schedulers, dict) else schedulers


def scales_loss(runner: Runner) -> bool:
    """Whether a wrapper, such as `--amp`'s, chooses the precision and skips the steps that overflow."""
    return any(hasattr(wrapper, "loss_scaler") for wrapper in wrappers_of(runner))


def merge_groups(optimizer: Optimizer) -> None:
    """Merge the groups that have equal settings. `paramwise_cfg` makes one for each parameter."""
    merged: dict[str, dict[str, Any]] = {}
    for group in optimizer.param_groups:
        settings = {key: value for key, value in group.items() if key != "params"}
        merged.setdefault(repr(sorted(settings.items())), {**settings, "params": []})["params"] += group["params"]
    optimizer.param_groups[:] = merged.values()


def fuse_adam(optimizer: Optimizer) -> None:
    """Use Adam's fused kernels, unless the config chose. Before torch 2.5 they reject some gradients' strides."""
    if type(optimizer) in (Adam, AdamW) and digit_version(torch.__version__) >= digit_version("2.5"):
        for group in optimizer.param_groups:
            if group["fused"] is group["foreach"] is None and all(p.is_cuda or p.is_cpu for p in group["params"]):
                group["fused"] = True


def adapt_state(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    """Fit a saved state to this run, which may differ in --fp32 or in torch's version."""
    for group, theirs in zip(optimizer.param_groups, saved["param_groups"], strict=False):
        theirs.update({key: group[key] for key in ("fused", "foreach") if key in group})
        if len(theirs["params"]) == sum(parameter.requires_grad for parameter in group["params"]):
            # Format version 1 left frozen parameters out of the groups. An index with no state stands for each.
            indices = iter(theirs["params"])
            theirs["params"] = [next(indices) if p.requires_grad else -id(p) for p in group["params"]]
        for parameter, index in zip(group["params"], theirs["params"], strict=False):
            for key, value in (state := saved["state"].get(index, {})).items():
                if isinstance(value, torch.Tensor) and value.ndim > 1 and value.shape == parameter.shape:
                    state[key] = torch.empty_like(parameter).copy_(value)  # Fused kernels walk both in memory order.
