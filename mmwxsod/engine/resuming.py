"""Resuming a run under a config that may have changed: each change is either applied or refused by name."""

import ast
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.runner import EpochBasedTrainLoop, Runner

from mmwxsod.engine.optimizers import schedulers_of, wrappers_of
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.utils.files import PathLike

# A checkpoint's state would override a change to these, or its place in the run would lose its meaning. Any other
# change, such as to a pipeline, a loss weight or a hook, simply takes effect.
_FIXED = re.compile(
    r"optim_wrapper\.(.*\.)?(optimizer|paramwise_cfg|constructor)\b|param_scheduler\b|auto_scale_lr\b|randomness\.seed"
    r"|train_dataloader\.(batch_size|drop_last|sampler|batch_sampler|dataset)\b"
)
_FREE = re.compile(r".*\.(end|T_max|data_root|data_prefix|ann_file|pipeline)(\.|$)")
_FILES_IN_DIGEST = 1000


def check_resumable(runner: Runner, checkpoint: dict[str, Any], path: PathLike) -> None:
    """Stop unless `checkpoint` can go on under the runner's config."""
    if "optimizer" not in checkpoint:
        raise MMWXSODError(f"{path} holds weights but no training state. Use it as load_from, without --resume.")
    meta, text = checkpoint["meta"], runner.message_hub.get_info("cfg") or runner.cfg.pretty_text
    old, new = _settings(meta["cfg"]), _settings(text)
    changed = [key for key in old | new if old.get(key) != new.get(key) and _FIXED.match(key) and not _FREE.match(key)]
    changed += {"train_cfg.max_epochs"} & (old.keys() ^ new.keys())
    faults = [f"{key} (was {old.get(key, 'unset')}, now {new.get(key, 'unset')})" for key in changed]
    if not faults and meta.get("training_set", digest := training_set_digest(runner)) != digest:
        faults = ["the files of train_dataloader.dataset"]
    if faults:
        raise MMWXSODError(
            f"{path} cannot be resumed with other settings: {name_some(faults, 6)}. Go back to the config in its work "
            "directory, or start a new run from it with load_from."
        )


def training_set_digest(runner: Runner) -> str:
    """Of the dataset's length, and of the names and sizes of some of its images, wherever they lie."""
    dataset = runner.train_dataloader.dataset
    indices = range(0, len(dataset), -(-len(dataset) // _FILES_IN_DIGEST)) if hasattr(dataset, "get_data_info") else ()
    paths = [Path(dataset.get_data_info(index).get("img_path") or "") for index in indices]
    files = [(path.name, path.is_file() and path.stat().st_size) for path in paths]
    return hashlib.sha256(ascii((len(dataset), files)).encode()).hexdigest()[:16]


@contextmanager
def schedule_of_this_run(runner: Runner) -> Iterator[None]:
    """Around loading the training state. If the run's length has changed, the rate is then what the new one gives."""
    schedulers = schedulers_of(runner)
    groups = [{**group, "params": None} for wrapper in wrappers_of(runner) for group in wrapper.param_groups]
    fresh = [scheduler.state_dict() for scheduler in schedulers]
    yield
    spans = ("begin", "end", "T_max")
    pairs = list(zip(schedulers, fresh, strict=True))
    if all(getattr(scheduler, key, None) == state.get(key) for scheduler, state in pairs for key in spans):
        return
    for scheduler, state in pairs:
        if getattr(scheduler, "need_val_args", False):
            raise MMWXSODError(f"A run with {type(scheduler).__name__} cannot be resumed to another length.")
        scheduler.load_state_dict(state)
    loaded = [group for wrapper in wrappers_of(runner) for group in wrapper.param_groups]
    for group, start in zip(loaded, groups, strict=True):
        group.update(start, params=group["params"])
    for wrapper in wrappers_of(runner):
        wrapper._global_step = runner.iter  # Or each scheduler would warn that it steps before the optimiser.
    epoch_length = len(runner.train_dataloader) if isinstance(runner.train_loop, EpochBasedTrainLoop) else 0
    for done in range(1, runner.iter + 1):
        ends_epoch = epoch_length and done % epoch_length == 0 and done <= runner.epoch * epoch_length
        for scheduler in sorted(schedulers, key=lambda each: each.by_epoch):
            if ends_epoch or not scheduler.by_epoch:
                scheduler.step()
    runner.logger.info("The run's length has changed, so the rate now follows the schedule of the new length.")


def _settings(config_text: str) -> dict[str, str]:
    """A dumped config's entries by dotted key, as source text. None of it is run."""
    assignments = [node for node in ast.parse(config_text).body if isinstance(node, ast.Assign)]
    return dict(entry for node in assignments for entry in _flat(ast.unparse(node.targets[0]), node.value))


def _flat(key: str, node: ast.expr) -> Iterator[tuple[str, str]]:
    children: list[tuple[Any, ast.expr]]
    if isinstance(node, ast.Call) and node.args:  # dict({'a.b': ...}), for keys that are no identifiers
        node = node.args[0]
    if isinstance(node, ast.Call):
        children = [(keyword.arg, keyword.value) for keyword in node.keywords]
    elif isinstance(node, ast.Dict):
        children = [(getattr(name, "value", name), value) for name, value in zip(node.keys, node.values, strict=True)]
    elif isinstance(node, ast.List | ast.Tuple):
        children = list(enumerate(node.elts))
    else:
        yield key, ast.unparse(node)
        return
    for name, child in children:
        yield from _flat(f"{key}.{name}", child)
