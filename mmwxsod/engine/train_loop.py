"""The training loops, by epoch and by iteration: the fastest step that changes nothing, and exact resuming."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any

import torch
from mmengine.dataset import InfiniteSampler
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner
from mmseg.registry import LOOPS

from mmwxsod.engine.loss_watch import LossWatch
from mmwxsod.engine.optimizers import scales_loss
from mmwxsod.engine.seeding import SeededDataset, SeededSampler, seed_all
from mmwxsod.engine.settings import device_of, fit_loader, users_hook
from mmwxsod.engine.train_step import TrainStep
from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.compiling import repays_compiling
from mmwxsod.runtime.users_code import users_code

LOG_HISTORY = 10_000  # mmengine copies a value's whole history to append to it.


class _FastTraining:
    """What the two loops share."""

    runner: Runner
    dataloader: Any
    max_iters: int
    _iter: int

    def __init__(self, runner: Runner, dataloader: dict[str, Any], compile: bool | None = None, **kwargs: Any) -> None:
        loader = fit_loader(runner, dataloader, "train")
        loader["dataset"] = dict(type=SeededDataset, dataset=loader["dataset"])
        loader["sampler"] = dict(type=SeededSampler, sampler=loader["sampler"])
        super().__init__(runner, loader, **kwargs)  # type: ignore[call-arg]
        if not len(self.dataloader):
            images = len(self.dataloader.dataset)
            raise MMWXSODError(f"The training set's {images} images do not fill one batch on each rank.")
        self.compile, self.batch_size, self.device = compile, loader.get("batch_size", 1), device_of(runner)

    @cached_property
    def step(self) -> TrainStep:
        """Made for the first batch, once the hooks have had their way with the model."""
        repays = repays_compiling(self.device, (self.max_iters - self._iter) * self.batch_size)
        return TrainStep(self.runner, repays if self.compile is None else self.compile)

    @cached_property
    def watch(self) -> LossWatch:
        is_watched = users_hook(self.runner, "train") or users_code(self.runner.model)
        return LossWatch(self.device.type == "cuda" and not is_watched, scales_loss(self.runner))

    def batches(self, epoch: int, start: int) -> Iterator[Any]:
        """One pass over the data, from its batch `start` on. The batches before that are not loaded."""
        sampler = self.dataloader.batch_sampler.sampler
        if hasattr(sampler, "seed") and not self.runner.cfg.get("randomness", {}).get("diff_rank_seed"):
            sampler.seed = self.runner.seed  # Resuming restores the seed after the sampler is built.
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)
        sampler.seek(self.runner.seed, epoch, start * self.batch_size)
        return iter(self.dataloader)

    def take_step(self, batch_idx: int, data_batch: Any, is_last: bool) -> None:
        runner = self.runner
        seed_all(runner.seed, runner.rank, self._iter, device=self.device)
        runner.call_hook("before_train_iter", batch_idx=batch_idx, data_batch=data_batch)
        outputs = self.watch.outputs(self.step(data_batch), self._iter, wait=is_last)
        runner.call_hook("after_train_iter", batch_idx=batch_idx, data_batch=data_batch, outputs=outputs)
        self._iter += 1
        for history in runner.message_hub.log_scalars.values():
            history.max_length = LOG_HISTORY

    def run(self) -> torch.nn.Module:
        try:
            return super().run()  # type: ignore[misc]
        finally:  # Stops the workers. At exit, torch would wait five seconds for each.
            self.dataloader._iterator = self.dataloader_iterator = None


@LOOPS.register_module()
class FastTrainLoop(_FastTraining, EpochBasedTrainLoop):
    """`EpochBasedTrainLoop` on the fast path. It resumes exactly, in mid-epoch too.

    Args:
        runner: The runner, which passes itself.
        dataloader: The config's `train_dataloader`.
        compile: Whether to compile the graphed step. By default it is compiled on CUDA when the run repays that.
        **kwargs: `max_epochs`, `val_interval` and the rest, as for mmengine's loop.
    """

    resumed_batches = 0  # of the first epoch, where its checkpoint was written in mid-epoch

    def run_epoch(self) -> None:
        self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        done, self.resumed_batches = self.resumed_batches, 0
        for idx, data_batch in enumerate(self.batches(self._epoch, done), done):
            self.run_iter(idx, data_batch)
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1

    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.take_step(idx, data_batch, is_last=idx == len(self.dataloader) - 1)


@LOOPS.register_module()
class FastIterTrainLoop(_FastTraining, IterBasedTrainLoop):
    """`IterBasedTrainLoop` on the fast path. It resumes exactly, and loads none of the batches that it skips.

    Args:
        runner: The runner, which passes itself.
        dataloader: The config's `train_dataloader`.
        compile: Whether to compile the graphed step. By default it is compiled on CUDA when the run repays that.
        **kwargs: `max_iters`, `val_interval` and the rest, as for mmengine's loop.
    """

    def run(self) -> torch.nn.Module:
        skipped = 0 if getattr(self, "fast_forward_on_resume", False) else self._iter
        self.dataloader_iterator = _Resumed(self._endless(), skipped)  # type: ignore[assignment]
        return super().run()

    def run_iter(self, data_batch: Any) -> None:
        self.take_step(self._iter, data_batch, is_last=self._iter + 1 == self.max_iters)

    def _endless(self) -> Iterator[Any]:
        is_one_pass = isinstance(self.dataloader.batch_sampler.sampler.wrapped, InfiniteSampler)
        first, done = (0, self._iter) if is_one_pass else divmod(self._iter, len(self.dataloader))
        for epoch in count(first):
            yield from self.batches(epoch, done if epoch == first else 0)


class _Resumed:
    """Batches that already begin at the resumed iteration. mmengine's loop skips as many again, in one of two ways."""

    def __init__(self, batches: Iterator[Any], skipped: int) -> None:
        self.batches, self.skipped = batches, skipped

    def skip_iter(self, _: int) -> None:
        self.skipped = 0

    def __next__(self) -> Any:
        self.skipped -= 1
        return None if self.skipped >= 0 else next(self.batches)
