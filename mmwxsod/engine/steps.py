"""Two ways to take a training step. Each returns its losses as tensors, without waiting for the device."""

import gc
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from torch import Tensor, nn

from mmwxsod.engine.settings import bare_model, device_of
from mmwxsod.models.data_preprocessor import SaliencyDataPreProcessor
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.compiling import compiled_once
from mmwxsod.runtime.graphs import Graphed


class PlainStep:
    """mmengine's step for any model, with the forward pass under autocast if `half` is set."""

    def __init__(self, runner: Runner, half: torch.dtype | None) -> None:
        self.runner, self.model = runner, bare_model(runner)
        self.autocast = partial(torch.autocast, device_of(runner).type, half) if half else nullcontext

    def __call__(self, data: dict[str, Any]) -> dict[str, Tensor]:
        data = self.model.data_preprocessor(data, training=True)
        with self.runner.optim_wrapper.optim_context(self.runner.model), self.autocast():
            losses = self.runner.model(**data, mode="loss")
        total, logged = self.model.parse_losses(losses)
        self.runner.optim_wrapper.update_params(total)
        return logged


class GraphedStep:
    """The forward and backward passes as one CUDA graph, so that a step costs the host almost nothing.

    The gradients land in one flat buffer, which one all-reduce averages over the ranks. That replaces
    DistributedDataParallel, whose autograd hooks are tied to the default stream and cannot be recorded.
    """

    def __init__(self, runner: Runner, half: torch.dtype | None, compile: bool) -> None:
        self.runner, self.model = runner, bare_model(runner)
        runner.model = self.model
        gc.collect()  # The wrapper's hooks go only when it does.
        self.parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        # Each starts on a 16-byte boundary, where fused optimisers use vector loads.
        sizes = [-(-parameter.numel() // 4) * 4 for parameter in self.parameters]
        self.flat = self.parameters[0].new_zeros(sum(sizes))
        for parameter, part in zip(self.parameters, self.flat.split(sizes), strict=True):
            parameter.grad = part.as_strided(parameter.shape, parameter.stride())
        losses = partial(self.model.tensor_losses, half=half)
        self.losses = compiled_once(losses) if compile else losses
        self.forward_backward = Graphed(self._forward_backward)

    @staticmethod
    def suits(runner: Runner) -> bool:
        """Loss scaling, gradient accumulation, SyncBN and recomputation all need the plain step."""
        model, wrapper = bare_model(runner), runner.optim_wrapper
        return (
            isinstance(model, WFANet)
            and model.has_tensor_losses
            and isinstance(model.data_preprocessor, SaliencyDataPreProcessor)
            and type(wrapper) is OptimWrapper
            and wrapper._accumulative_counts == 1
            and not runner.cfg.get("activation_checkpointing")
            and not any(
                isinstance(each, nn.SyncBatchNorm) or getattr(each, "with_cp", False) for each in model.modules()
            )
        )

    def __call__(self, data: dict[str, Any]) -> dict[str, Tensor]:
        data = self.model.data_preprocessor(data, training=True)
        batch = data["data_samples"]
        clean = [] if batch.clean is None or self.model.distiller is None else [batch.clean]
        logged = self.forward_backward(data["inputs"], batch.masks, batch.weather, batch.severity, *clean)
        if self.runner.world_size > 1:
            torch.distributed.all_reduce(self.flat.div_(self.runner.world_size))
        self.runner.optim_wrapper.step()  # No zero_grad: the next pass overwrites the gradients.
        return logged

    def _forward_backward(self, *tensors: Tensor) -> dict[str, Tensor]:
        total, logged = self.model.parse_losses(self.losses(*tensors))
        gradients = torch.autograd.grad(total, self.parameters, allow_unused=True)
        # Tensors laid out alike are copied by one kernel; a single odd one would make it one kernel each.
        groups: dict[bool, list[tuple[Tensor, Tensor]]] = {}
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if gradient is not None:
                groups.setdefault(gradient.stride() == parameter.stride(), []).append((parameter.grad, gradient))
        for pairs in groups.values():
            torch._foreach_copy_([target for target, _ in pairs], [source for _, source in pairs])
        return {name: value.detach() for name, value in logged.items()}
