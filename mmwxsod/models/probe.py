"""Measuring a module's outputs at construction, so that a config never restates channel counts."""

import inspect
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn


def probe_image() -> Tensor:
    return torch.zeros(1, 3, 64, 64)


@torch.no_grad()
def probe(module: nn.Module, *inputs: Any) -> Any:
    """Run `module` without touching its statistics."""
    module.eval()
    outputs = module(*inputs)
    module.train()
    return outputs


def fill_in(config: dict[str, Any], **measured: Any) -> dict[str, Any]:
    """`config`, with those of the `measured` arguments that its class takes and it leaves out."""
    kind = MODELS.get(config["type"]) if isinstance(config["type"], str) else config["type"]
    accepted = inspect.signature(kind).parameters if kind else {}
    return {**{name: value for name, value in measured.items() if name in accepted}, **config}
