"""The training loop: mixed precision and graphs where they pay, exact resuming, and no waiting for the GPU."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper
from mmengine.runner import EpochBasedTrainLoop, Runner
from mmseg.registry import LOOPS
from torch import Tensor

from mmwxsod.engine.seeding import SeededDataset, mix
from mmwxsod.engine.settings import device_of, fit_loader, is_fast
from mmwxsod.engine.steps import GraphedStep, PlainStep
from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.compiling import repays_compiling
from mmwxsod.runtime.precision import has_fast_bf16
from mmwxsod.runtime.transfer import to_host

LOG_HISTORY = 10_000  # mmengine copies a value's whole history to append to it.


class Losses:
    """A step's losses on their way to the host."""

    def __init__(self, logged: dict[str, Tensor], iteration: int) -> None:
        values = torch.stack([value.detach().float() for value in logged.values()])
        self.names, self.iteration = list(logged), iteration
        self.pending_copy, self.on_gpu = to_host({"values": values}), values.is_cuda

    def read(self) -> dict[str, float]:
        losses = dict(zip(self.names, self.pending_copy()["values"].tolist(), strict=True))
        if not math.isfinite(losses["loss"]):
            raise MMWXSODError(
                f"The loss is not finite at iteration {self.iteration + 1}: {losses}. The saved checkpoints are "
                "sound. Try a lower learning rate, or --fp32."
            )
        return losses


@LOOPS.register_module()
class FastTrainLoop(EpochBasedTrainLoop):
    """`compile` is True, False, or None to compile on CUDA when the run is long enough to repay it."""

    def __init__(self, runner: Runner, dataloader: dict[str, Any], compile: bool | None = None, **kwargs: Any) -> None:
        seeded = dict(type=SeededDataset, dataset=dataloader["dataset"])
        super().__init__(runner, {**fit_loader(runner, dataloader, persistent=True), "dataset": seeded}, **kwargs)
        self.dataset = self.dataloader.dataset
        if not len(self.dataloader):
            raise MMWXSODError(f"The training set's {len(self.dataset)} images do not fill one batch on each rank.")
        self.compile = compile
        self.previous: Losses | None = None

    @cached_property
    def step(self) -> Callable[[dict[str, Any]], dict[str, Tensor]]:
        runner, device = self.runner, device_of(self.runner)
        if not is_fast(runner) or isinstance(runner.optim_wrapper, AmpOptimWrapper):
            return PlainStep(runner, half=None)
        half = torch.bfloat16 if has_fast_bf16(device) else None
        if not GraphedStep.suits(runner):
            return PlainStep(runner, half)
        images = (self.max_epochs - self.epoch) * len(self.dataset) // runner.world_size
        compile = repays_compiling(device, images) if self.compile is None else self.compile
        if compile:
            runner.logger.info("Compiling the training step, which takes a few minutes the first time.")
        return GraphedStep(runner, half, compile)

    def run(self) -> torch.nn.Module:
        try:
            return super().run()
        finally:  # Stops the workers. At exit, torch would wait five seconds for each.
            self.dataloader._iterator = None

    def run_epoch(self) -> None:
        self.dataset.seed.fill_(mix(self.runner.seed, self.epoch))
        if hasattr(self.dataloader.sampler, "seed") and not self.runner._randomness_cfg.get("diff_rank_seed"):
            self.dataloader.sampler.seed = self.runner.seed  # Resuming restores the seed after the sampler is built.
        for history in self.runner.message_hub.log_scalars.values():
            history.max_length = LOG_HISTORY
        super().run_epoch()

    def run_iter(self, idx: int, data_batch: dict[str, Any]) -> None:
        if idx == 0:  # Not sooner: starting the loader's workers draws a number, in a process's first epoch only.
            torch.manual_seed(mix(self.runner.seed, self.epoch, self.runner.rank))
        self.runner.call_hook("before_train_iter", batch_idx=idx, data_batch=data_batch)
        current = Losses(self.step(data_batch), self.iter)
        # On a GPU, log the step before, so that the host can queue the next while this one runs. An epoch's last step
        # is waited for, so that its checkpoint follows a finite loss.
        outputs = (self.previous or current).read()
        if not current.on_gpu or idx == len(self.dataloader) - 1:
            outputs, self.previous = current.read(), None
        else:
            self.previous = current
        self.runner.call_hook("after_train_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs)
        self._iter += 1
