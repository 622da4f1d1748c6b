"""The model's own `loss` and its backward pass, recorded once as a CUDA graph and then replayed."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from torch import Tensor, nn

from mmwxsod.engine.settings import bare_model, users_hook
from mmwxsod.models import SaliencyDataPreProcessor, SaliencyHead, WFANet
from mmwxsod.models.layers.attention import fastest_attention
from mmwxsod.runtime.compiling import compiled_once
from mmwxsod.runtime.graphs import Graphed
from mmwxsod.runtime.users_code import LIBRARIES, replaced_method, users_code
from mmwxsod.structures import Batch


def obstacle(runner: Runner) -> str | None:
    """Why the graphed step might not compute what `train_step` would, in words for the log. None if it does.

    A replay runs no Python, so every module must be known to do the same work on each step. mmseg's are not: its heads
    read the samples, and its users add classes inside its package.
    """
    model, wrapper = bare_model(runner), runner.optim_wrapper
    if reason := users_code(model, LIBRARIES - {"mmseg"}):
        return reason
    if not isinstance(model, WFANet) or not isinstance(model.decode_head, SaliencyHead):
        return "the model is no WFANet with a SaliencyHead"
    if not isinstance(model.data_preprocessor, SaliencyDataPreProcessor) or len(model.auxiliary_heads) > 1:
        return "the model has a stock preprocessor or several auxiliary heads"
    if type(wrapper) is not OptimWrapper or wrapper.scale_loss(1) != 1:
        return f"the {type(wrapper).__name__} scales the loss or accumulates gradients, or may"
    for name, module in model.named_modules():
        if isinstance(module, nn.SyncBatchNorm) or getattr(module, "synchronized", False):
            return f"{name} is synchronised over the ranks"
        if getattr(module, "with_cp", False) or getattr(module, "grad_checkpointing", False):
            return f"{name} recomputes its activations"
    if runner.model is not model:
        is_default = type(runner.model) is MMDistributedDataParallel and not runner.cfg.get("model_wrapper_cfg")
        if not is_default or replaced_method(runner.model):
            return "the model's wrapper has settings of its own"
        if hook := users_hook(runner):  # The ranks could then no longer agree on a step.
            return f"{hook} may change the model on one rank alone"
    return None


class GraphedStep:
    """Stands in for `train_step` where there is no `obstacle`, so that a step costs the host almost nothing.

    The gradients land in one flat buffer, which one all-reduce averages over the ranks. Off CUDA the same code runs
    with no graph. It holds the model's settings as they were, so make a new one when they change.
    """

    def __init__(self, runner: Runner, half: torch.dtype | None, compile: bool) -> None:
        self.runner, self.model, self.half = runner, bare_model(runner), half
        trained = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        self.parameters = list(trained.values())
        # DistributedDataParallel ties each parameter's gradient to the default stream, which cannot be recorded. So
        # the passes run on aliases of the parameters, and leave the wrapper as it is.
        self.aliases: dict[str, Tensor] = {
            f"model.{name}": nn.Parameter(weight.detach()) for name, weight in trained.items()
        }
        # Each starts on a 16-byte boundary, where fused optimisers use vector loads.
        sizes = [-(-weight.numel() // 4) * 4 for weight in self.parameters]
        self.flat = self.parameters[0].new_zeros(sum(sizes))
        parts = zip(self.parameters, self.flat.split(sizes), strict=True)
        self.gradients = [part.as_strided(weight.shape, weight.stride()) for weight, part in parts]
        self.used: list[int] = []  # which of them the loss reaches
        self.labels: list[str] = []  # the names of a batch's extras
        both = compiled_once(self.model.loss, self._backward) if compile else self._loss_and_backward
        self.passes = _Holding(self.model, both)
        self.replay = Graphed(self._passes)

    def __call__(self, data: dict[str, Any]) -> dict[str, Tensor]:
        data = self.model.data_preprocessor(data, training=True)
        batch, weather_head = Batch.of(data["data_samples"]), self.model.weather_head
        extras = batch.extras | ({"weather_targets": weather_head.targets(batch.metas)} if weather_head else {})
        inputs, self.labels = data["inputs"].contiguous(memory_format=torch.channels_last), list(extras)
        logged = self.replay(inputs, batch.masks, *extras.values())
        if self.runner.world_size > 1:
            torch.distributed.all_reduce(self.flat.div_(self.runner.world_size))
        for index in self.used:
            self.parameters[index].grad = self.gradients[index]
        # The backward pass is done. The wrapper counts the step, clips, steps and clears the gradients as ever.
        self.runner.optim_wrapper.update_params(torch.zeros((), requires_grad=True))
        return logged

    def _passes(self, inputs: Tensor, masks: Tensor, *extras: Tensor) -> dict[str, Tensor]:
        batch = Batch([], masks.flatten(), [tuple(masks.shape[1:])], dict(zip(self.labels, extras, strict=True)))
        autocast = torch.autocast(inputs.device.type, self.half) if self.half else nullcontext()
        with autocast, fastest_attention(inputs.device, self.half):
            return torch.func.functional_call(self.passes, self.aliases, (inputs, batch))

    def _loss_and_backward(self, inputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        return self._backward(self.model.loss(inputs, batch))

    def _backward(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        total, logged = self.model.parse_losses(losses)
        with torch.autocast("cuda" if total.is_cuda else "cpu", enabled=False):
            found = torch.autograd.grad(total, list(self.aliases.values()), allow_unused=True)
        self.used = [index for index, gradient in enumerate(found) if gradient is not None]
        # Tensors laid out alike are copied by one kernel; a single odd one would make it one kernel each.
        for alike in (True, False):
            if group := [i for i in self.used if (found[i].stride() == self.gradients[i].stride()) == alike]:
                torch._foreach_copy_([self.gradients[i] for i in group], [found[i] for i in group])
        return {name: value.detach() for name, value in logged.items()}


class _Holding(nn.Module):
    """A function of `model` as a module, which is what `functional_call` takes."""

    def __init__(self, model: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *arguments: Any) -> Any:
        return self.function(*arguments)
