"""Rewriting a trained model for inference: adapters merged, BatchNorm folded, half precision, channels-last."""

from collections import Counter
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmwxsod.models.layers.cnr import LevelBatchNorm
from mmwxsod.models.probe import probe_image
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.users_code import users_code


def why_not_fold(model: nn.Module) -> str | None:
    """Folding replaces layers and a graph skips their Python, so both are for code that is known. None if it all is."""
    if not isinstance(model, WFANet):
        return users_code(model) or f"it is a {type(model).__name__}, not a WFANet"
    return users_code(model)


def fold(model: WFANet, dtype: torch.dtype = torch.float32) -> WFANet:
    """Change `model` in place, and return it. It can no longer be trained, and `infer` takes inputs of `dtype`."""
    model.eval().requires_grad_(False)
    model.distiller = None
    _fuse_children(model)
    for conv, name in _foldable(model):
        norm: Any = model.get_submodule(name)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        _replace(model, name, norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity())
    # Norms take half-precision inputs with fp32 statistics, which keeps a small variance around a large mean.
    exact = (nn.modules.batchnorm._BatchNorm, LevelBatchNorm, type(model.data_preprocessor))
    for module in model.modules():
        if not isinstance(module, exact):
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                tensor.data = tensor.data.to(dtype) if tensor.is_floating_point() else tensor.data
    return model.to(memory_format=torch.channels_last).eval().requires_grad_(False)


def _fuse_children(module: nn.Module) -> None:
    """Replace each part that has a `fused()` method by what that returns."""
    for name, child in module.named_children():
        if hasattr(child, "fused"):
            setattr(module, name, child := child.fused())  # type: ignore[operator]
        _fuse_children(child)


def _replace(model: nn.Module, name: str, new: nn.Module) -> None:
    parent, _, child = name.rpartition(".")
    setattr(model.get_submodule(parent), child, new)


def _foldable(model: WFANet) -> list[tuple[nn.Conv2d, str]]:
    """Each convolution that runs once and feeds one BatchNorm alone, with that norm's name.

    The autograd graph of a small input tells, so this holds for any backbone, however it names its layers.
    """
    calls: Counter[nn.Module] = Counter()
    made_by: dict[Any, nn.Conv2d] = {}  # by autograd node
    read_by: dict[nn.Module, Any] = {}

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if isinstance(module, nn.Conv2d):
            made_by[output.grad_fn] = module
        else:
            read_by[module] = inputs[0].grad_fn

    kinds = (nn.Conv2d, nn.BatchNorm2d, nn.SyncBatchNorm, BatchNormAct2d)
    names = {module: name for name, module in model.named_modules() if type(module) in kinds}
    hooks = [module.register_forward_hook(record) for module in names]
    with torch.inference_mode(False), torch.enable_grad():
        outputs = model.infer(probe_image(model.probe_size).to(next(model.parameters()).device).requires_grad_())
    for hook in hooks:
        hook.remove()

    readers: Counter[Any] = Counter()
    unvisited: list[Any] = list({output.grad_fn for output in outputs.values()})
    while unvisited:
        for node, _ in unvisited.pop().next_functions:
            readers[node] += 1
            if node is not None and readers[node] == 1:
                unvisited.append(node)
    return [
        (made_by[node], names[norm])
        for norm, node in read_by.items()
        if node in made_by and readers[node] == calls[norm] == calls[made_by[node]] == 1 and norm.track_running_stats
    ]
