"""Telling a user's own code from the libraries', since the fast paths may only stand in for code that they know."""

import inspect
from collections.abc import Collection

from torch import nn
from torch.nn.modules import module as torch_module

LIBRARIES = frozenset({"mmwxsod", "torch", "torchvision", "timm", "mmengine", "mmcv", "mmseg", "mmpretrain"})
# torch has no public way to ask whether there are hooks.
_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_TENSOR_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


def is_users(instance: object, libraries: Collection[str] = LIBRARIES) -> bool:
    """Whether its class comes from none of `libraries`."""
    return type(instance).__module__.partition(".")[0] not in libraries


def overrides(instance: object, base: type, *methods: str) -> bool:
    """Whether its class has another version than `base` of any of `methods`."""
    return any(getattr(type(instance), name) is not getattr(base, name) for name in methods)


def replaced_method(instance: object) -> str | None:
    """A method that was replaced on this instance, as mmengine's `compile` replaces `train_step`."""
    return next((name for name in vars(instance) if inspect.isfunction(getattr(type(instance), name, None))), None)


def has_global_hooks() -> bool:
    return any(getattr(torch_module, f"_global{hooks}") for hooks in _MODULE_HOOKS)


def has_hooks(parameter: nn.Parameter) -> bool:
    return any(getattr(parameter, hooks, None) for hooks in _TENSOR_HOOKS)


def users_code(model: nn.Module, libraries: Collection[str] = LIBRARIES) -> str | None:
    """What in `model` would run code from outside `libraries`, in words for the log. None if nothing would."""
    for name, module in model.named_modules():
        where = name or "the model"
        if is_users(module, libraries):
            return f"{where} is a {type(module).__module__}.{type(module).__name__}"
        if method := replaced_method(module):
            return f"{method} is replaced in {where}"
        if any(getattr(module, hooks) for hooks in _MODULE_HOOKS) or any(map(has_hooks, module.parameters(False))):
            return f"{where} has a torch hook"
    return "every module has a torch hook" if has_global_hooks() else None
