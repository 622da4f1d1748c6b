"""Wrapping a model for several ranks, on GPUs or on CPUs."""

from typing import Any

import torch
from mmengine.model import convert_sync_batchnorm, revert_sync_batchnorm
from mmseg.registry import MODEL_WRAPPERS
from timm.layers import BatchNormAct2d
from timm.layers import convert_sync_batchnorm as convert_timm_norm
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from mmwxsod.errors import MMWXSODError
from mmwxsod.models.layers.cnr import LevelBatchNorm


def check_gpus() -> None:
    """Stop if there are GPUs that torch cannot use. mmengine would train on the CPUs, and say nothing."""
    if torch.version.cuda and not torch.cuda.is_available() and torch.cuda.device_count():
        raise MMWXSODError(
            f"This machine has {torch.cuda.device_count()} GPUs, but torch cannot use them: its CUDA "
            f"{torch.version.cuda} may need a newer driver. To run on the CPU, set CUDA_VISIBLE_DEVICES to nothing."
        )


def synchronize_norms(module: nn.Module, implementation: str = "torch") -> nn.Module:
    """mmengine's `sync_bn`, which by itself misses `LevelBatchNorm` and drops the activation in timm's norms."""
    if isinstance(module, LevelBatchNorm):
        module.synchronized = True
    elif isinstance(module, BatchNormAct2d):
        return convert_timm_norm(module)
    elif isinstance(module, nn.modules.batchnorm._BatchNorm) and not isinstance(module, nn.SyncBatchNorm):
        return convert_sync_batchnorm(module, implementation)
    for name, child in module.named_children():
        module.add_module(name, synchronize_norms(child, implementation))
    return module


def distribute(model: nn.Module, wrapper: dict[str, Any] | None, config: Any, device: torch.device) -> nn.Module:
    """`model` on `device`, inside the config's `model_wrapper_cfg` or mmengine's default one."""
    model = model.to(device)
    if device.type == "cpu":
        model = revert_sync_batchnorm(model)  # torch has it for GPUs only.
    elif config.get("sync_bn"):
        model = synchronize_norms(model, config["sync_bn"])
    unused = config.get("find_unused_parameters", False)
    wrapper = {
        "type": "MMDistributedDataParallel",
        **(wrapper or dict(broadcast_buffers=False, find_unused_parameters=unused)),
    }
    kind = MODEL_WRAPPERS.get(wrapper["type"]) if isinstance(wrapper["type"], str) else wrapper["type"]
    if device.type != "cpu" and kind is not None and issubclass(kind, DistributedDataParallel):
        wrapper.setdefault("device_ids", [device.index])
    return MODEL_WRAPPERS.build(wrapper, default_args={"module": model})
