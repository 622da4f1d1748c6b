"""Measuring a module's outputs at construction, so that a config never restates channel counts."""

import inspect
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn


def probe_image(side: int = 64) -> Tensor:
    return torch.zeros(1, 3, side, side)


@torch.no_grad()
def probe(module: nn.Module, *inputs: Any) -> Any:
    """Run `module` without touching its statistics."""
    module.eval()
    outputs = module(*inputs)
    module.train()
    return outputs


def fill_in(config: dict[str, Any], **measured: Any) -> dict[str, Any]:
    """`config`, with those of the `measured` arguments that its class takes and it leaves out."""
    accepted: set[str] = set()
    for kind in class_of(config).__mro__:
        parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
        accepted |= set(parameters)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break  # Otherwise its `**kwargs` go on to the base class.
    return {**{name: value for name, value in measured.items() if name in accepted}, **config}


def class_of(config: dict[str, Any]) -> type:
    """The class that `config` builds. For an unknown one it is `object`, and building gives mmengine's own error."""
    kind = MODELS.get(config["type"]) if isinstance(config["type"], str) else config["type"]
    return kind if isinstance(kind, type) else object
