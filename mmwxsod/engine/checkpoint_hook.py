"""Checkpoints that survive a kill at any moment."""

from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import CheckpointHook
from mmengine.runner import IterBasedTrainLoop, Runner
from mmseg.registry import HOOKS

from mmwxsod.checkpoint.formats import read_checkpoint
from mmwxsod.engine.saving import save_checkpoint, saved_steps
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import remove_partials, write_text


@HOOKS.register_module()
class AtomicCheckpointHook(CheckpointHook):
    """mmengine's hook, except that it writes atomically, and deletes older checkpoints only afterwards.

    Args:
        interval: Epochs between checkpoints, or iterations if `by_epoch` is False. In a run by iterations, an epoch
            is a pass over the data.
        max_keep_ckpts: How many of the newest to keep; -1 keeps all.
        save_best: A validation score such as `s`, or `auto` for the first. The weights that do best on it are in
            `best.pth`. For a list of scores they are in `best_<score>.pth`.
        rule: `greater` or `less`, or one for each score. By default less is better for an MAE or a loss.
        **kwargs: `by_epoch`, `out_dir`, `filename_tmpl`, `save_begin` and the rest, as for mmengine's hook.
    """

    by_epoch: bool
    interval: int
    filename_tmpl: str

    def __init__(
        self,
        interval: int = 1,
        max_keep_ckpts: int = -1,
        save_best: str | list[str] | None = None,
        rule: str | list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(interval, max_keep_ckpts=max_keep_ckpts, **kwargs)
        scores = [save_best] if isinstance(save_best, str) else save_best or []
        rules: list[Any] = rule if isinstance(rule, list) else [rule] * len(scores)
        if len(rules) != len(scores) or set(rules) - {"greater", "less", None}:
            raise MMWXSODError(f"rule is 'greater' or 'less', or one for each of save_best, not {rule!r}.")
        self.best_rules = dict(zip(scores, rules, strict=True))
        self.best_scores: dict[str, float] = {}

    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        by_iteration = isinstance(loop, IterBasedTrainLoop)
        if by_iteration and self.by_epoch:  # mmengine's hook would save at the very end only.
            self.by_epoch, self.interval = False, self.interval * len(runner.train_dataloader)
            self.filename_tmpl = self.filename_tmpl.replace("epoch_", "iter_")
        super().before_train(runner)
        if runner.rank == 0:
            remove_partials(self.out_dir)
        if self.best_rules and runner.val_loop is None:
            raise MMWXSODError("save_best needs a validation set, and this config has none.")
        for score in self.best_rules if runner.iter else ():
            if self._best_path(score).exists():
                meta = read_checkpoint(self._best_path(score))["meta"]
                self.best_scores[score] = meta["score"] if "score" in meta else abs(meta["merit"])  # as in version 1
        done, end = (runner.iter, runner.max_iters) if by_iteration else (runner.epoch, runner.max_epochs)
        is_between = by_iteration or runner.iter == runner.epoch * len(runner.train_dataloader)
        if self.best_rules and is_between and done >= loop.val_begin and (done % loop.val_interval == 0 or done == end):
            runner.val_loop.run()  # The run may have been killed between this checkpoint and its validation.

    @master_only
    def _save_checkpoint(self, runner: Runner) -> None:
        meta = {"epoch": runner.epoch + self.by_epoch, "iter": runner.iter + (not self.by_epoch)}
        step = meta["epoch" if self.by_epoch else "iter"]
        path = Path(self.out_dir, self.filename_tmpl.format(step))
        save_checkpoint(runner, path, meta, self.save_optimizer, self.save_param_scheduler)
        self.last_ckpt = str(path)
        write_text(Path(runner.work_dir, "last_checkpoint"), self.last_ckpt)
        if self.max_keep_ckpts > 0:
            older = [old for number, old in saved_steps(path.parent, self.filename_tmpl).items() if number <= step]
            for old in older[: -self.max_keep_ckpts]:
                old.unlink()

    @master_only
    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, float]) -> None:
        for score, rule in self.best_rules.items():
            name = next(iter(metrics)) if score == "auto" else score
            if name not in metrics:
                raise MMWXSODError(f"save_best is {name!r}, but the scores are {', '.join(metrics)}.")
            rule = rule or ("less" if name.endswith("mae") or "loss" in name else "greater")
            if self.rule_map[rule](metrics[name], self.best_scores.get(score, self.init_value_map[rule])):
                self.best_scores[score] = metrics[name]
                meta = {"epoch": runner.epoch, "iter": runner.iter, "score": metrics[name]}
                save_checkpoint(runner, self._best_path(score), meta, optimizer=False, schedulers=False)

    def _best_path(self, score: str) -> Path:
        return Path(self.out_dir, "best.pth" if len(self.best_rules) == 1 else f"best_{score.replace('/', '_')}.pth")
