"""Checkpoints that survive a kill at any moment, and load with `weights_only=True`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmwxsod.checkpoint.formats import describe, read_checkpoint, write_checkpoint
from mmwxsod.engine.settings import bare_model
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, remove_partials, write_text


def saved_epochs(work_dir: PathLike) -> list[Path]:
    """A run's `epoch_N.pth`, oldest first."""
    paths = [path for path in Path(work_dir).glob("epoch_*.pth") if re.fullmatch(r"epoch_\d+", path.stem)]
    return sorted(paths, key=_epoch_of)


def _epoch_of(path: Path) -> int:
    return int(path.stem.removeprefix("epoch_"))


@HOOKS.register_module()
class AtomicCheckpointHook(Hook):
    """Writes `epoch_N.pth` every `interval` epochs and at the end, and only then deletes all but `max_keep_ckpts`.

    `save_best` names a validation score, such as `s` or `mae`; the weights that do best on it are in `best.pth`.
    """

    priority = "VERY_LOW"  # After the hooks that step the schedule and average the ranks' statistics

    def __init__(self, interval: int = 1, max_keep_ckpts: int = -1, save_best: str | None = None) -> None:
        self.interval, self.max_keep_ckpts, self.save_best = interval, max_keep_ckpts, save_best
        self.best = -np.inf

    def before_train(self, runner: Runner) -> None:
        if runner.rank == 0:
            remove_partials(runner.work_dir)
        if not self.save_best:
            return
        if runner.val_loop is None:
            raise MMWXSODError("save_best needs a validation set, and this config has none.")
        if runner.epoch and (best := Path(runner.work_dir, "best.pth")).exists():
            self.best = read_checkpoint(best)["meta"]["merit"]
        interval = runner.train_loop.val_interval
        if runner.epoch and (runner.epoch % interval == 0 or runner.epoch == runner.max_epochs):
            runner.val_loop.run()  # The run may have been killed between this epoch's checkpoint and its validation.

    @master_only
    def after_train_epoch(self, runner: Runner) -> None:
        if not (self.every_n_epochs(runner, self.interval) or self.is_last_train_epoch(runner)):
            return
        epoch = runner.epoch + 1
        path = Path(runner.work_dir, f"epoch_{epoch}.pth")
        schedulers = [scheduler.state_dict() for scheduler in runner.param_schedulers or ()]
        state = {"optimizer": runner.optim_wrapper.state_dict(), "param_schedulers": schedulers}
        self._save(runner, path, {"epoch": epoch}, state)
        write_text(path.with_name("last_checkpoint"), str(path))
        if self.max_keep_ckpts > 0:
            for old in [old for old in saved_epochs(path.parent) if _epoch_of(old) <= epoch][: -self.max_keep_ckpts]:
                old.unlink()

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if not self.save_best or metrics is None:
            return
        if self.save_best not in metrics:
            raise MMWXSODError(f"save_best is {self.save_best!r}, but the scores are {', '.join(metrics)}.")
        merit = metrics[self.save_best] * (-1 if self.save_best.endswith("mae") else 1)
        if merit > self.best:
            self.best = merit
            self._save(runner, Path(runner.work_dir, "best.pth"), {"epoch": runner.epoch, "merit": merit}, {})

    @staticmethod
    def _save(runner: Runner, path: Path, meta: dict[str, Any], training_state: dict[str, Any]) -> None:
        checkpoint = {
            "meta": {
                **meta,
                "iter": runner.iter,
                "seed": runner.seed,
                "cfg": runner.message_hub.get_info("cfg"),  # as text, for mmseg's tools; we never run it
                "dataset_meta": getattr(runner.train_dataloader.dataset, "metainfo", {}),
                "mmwxsod": describe(runner.cfg),
            },
            "state_dict": bare_model(runner).state_dict(),
            # mmengine wants this key to resume. Its log history is made of objects that only pickle can load.
            "message_hub": {"log_scalars": {}, "runtime_info": {}, "resumed_keys": {}},
            **training_state,
        }
        runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        write_checkpoint(path, _plain(checkpoint))
        runner.logger.info(f"Saved {path}")


def _plain(value: Any) -> Any:
    """Built-in containers and numbers, and tensors on the CPU."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.cpu() if hasattr(value, "cpu") else value
