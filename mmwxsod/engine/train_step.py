"""Choosing how to take a training step: the graphed way where nobody could tell, and otherwise the model's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.dist import all_gather_object
from mmengine.runner import Runner

from mmwxsod.engine.graphed_step import GraphedStep, obstacle
from mmwxsod.engine.optimizers import scales_loss, wrappers_of
from mmwxsod.engine.settings import bare_model, device_of, is_fast
from mmwxsod.models.layers.dilated_conv import DilatedConv, has_narrow_dilated_groups
from mmwxsod.runtime.precision import has_fast_bf16
from mmwxsod.runtime.snapshot import Snapshot
from mmwxsod.structures import Batch


class TrainStep:
    """Takes a step and returns its losses, without waiting for the device. It chooses again if the model changes."""

    def __init__(self, runner: Runner, compile: bool) -> None:
        self.runner, self.compile, self.device = runner, compile, device_of(runner)
        wants_bf16 = is_fast(runner) and has_fast_bf16(self.device) and not scales_loss(runner)
        if wants_bf16 and self.device.type == "cpu" and (name := _unsafe_in_bf16(runner.model)):
            runner.logger.info(f"Leaving out bf16, in which a CPU gets the gradient of {name} wrong.")
            wants_bf16 = False
        self.half = torch.bfloat16 if wants_bf16 else None
        self.graphed: GraphedStep | None = None
        self.snapshot: Snapshot | None = None
        self.announced = ""
        reasons = all_gather_object(obstacle(runner) if is_fast(runner) else "fp32 is set")
        self._choose(next(filter(None, reasons), None))

    def __call__(self, data: Any) -> dict[str, Any]:
        if self.snapshot is not None and not self.snapshot.is_current():
            self._choose(obstacle(self.runner))
        if self.graphed is not None:
            return self.graphed(data)
        if isinstance(data, dict) and isinstance(data.get("data_samples"), Batch):
            data = {**data, "data_samples": data["data_samples"].unbatch(torch.long)}
        with _under_autocast(self.runner, self.device, self.half):
            return self.runner.model.train_step(data, optim_wrapper=self.runner.optim_wrapper)

    def _choose(self, reason: str | None) -> None:
        """Once there is a reason against the graphed step, it is not taken again."""
        self.graphed = self.snapshot = None  # The old graph's memory goes first.
        if reason is None:
            self.graphed = GraphedStep(self.runner, self.half, self.compile)
            self.snapshot = Snapshot(bare_model(self.runner))
        precision = "bf16" if self.half else "the wrapper's precision" if scales_loss(self.runner) else "fp32"
        step = f"the model's own train_step, because {reason}" if reason else "the graphed step"
        compiling = " Compiling it takes a few minutes the first time." * (self.compile and not reason)
        if (message := f"Training on {self.device} in {precision} with {step}.{compiling}") != self.announced:
            self.runner.logger.info(message)
            self.announced = message


def _unsafe_in_bf16(model: torch.nn.Module) -> str | None:
    unsafe = (
        name
        for name, each in model.named_modules()
        if has_narrow_dilated_groups(each) and type(each) is not DilatedConv
    )
    return next(unsafe, None)


@contextmanager
def _under_autocast(runner: Runner, device: torch.device, half: torch.dtype | None) -> Iterator[None]:
    """Add autocast to `optim_context`, where `AmpOptimWrapper` has it: around the forward pass, not the optimiser."""
    wrappers = wrappers_of(runner) if half else []
    for wrapper in wrappers:

        @contextmanager
        def optim_context(model: torch.nn.Module, own: Any = wrapper.optim_context) -> Iterator[None]:
            with torch.autocast(device.type, half), own(model):
                yield

        wrapper.optim_context = optim_context
    try:
        yield
    finally:
        for wrapper in wrappers:
            del wrapper.optim_context
