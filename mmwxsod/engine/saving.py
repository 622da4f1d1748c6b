"""Writing a training checkpoint: in mmengine's layout, atomically, and as plain data with no pickled code."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.runner import Runner
from torch import Tensor

from mmwxsod.checkpoint.description import describe
from mmwxsod.checkpoint.formats import write_checkpoint
from mmwxsod.engine.resuming import training_set_digest
from mmwxsod.engine.settings import bare_model
from mmwxsod.utils.files import PathLike


def saved_steps(folder: PathLike, template: str = "epoch_{}.pth") -> dict[int, Path]:
    """The checkpoints in `folder` by their epoch or iteration, oldest first."""
    pattern = r"(\d+)".join(map(re.escape, re.split(r"\{.*?\}", template)))
    matches = ((re.fullmatch(pattern, path.name), path) for path in Path(folder).glob("*"))
    return dict(sorted((int(match[1]), path) for match, path in matches if match and match.groups()))


def save_checkpoint(runner: Runner, path: Path, meta: dict[str, Any], optimizer: bool, schedulers: bool) -> None:
    """`meta` has the `epoch` and the `iter` that are done."""
    info = runner.message_hub.runtime_info
    kept = {key: value for key, value in info.items() if key != "cfg" and _is_plain(value)}  # such as the best score
    checkpoint = {
        "meta": {
            **meta,
            "seed": runner.seed,
            "world_size": runner.world_size,
            "cfg": info.get("cfg") or runner.cfg.pretty_text,  # as text, for mmseg's tools; we never run it
            "dataset_meta": getattr(runner.train_dataloader.dataset, "metainfo", {}),
            "training_set": training_set_digest(runner),
            "mmwxsod": describe(runner.cfg),
        },
        "state_dict": bare_model(runner).state_dict(),
        # The log's history is made of objects that only pickle can load.
        "message_hub": {"log_scalars": {}, "runtime_info": kept, "resumed_keys": dict.fromkeys(kept, True)},
    }
    if optimizer:
        checkpoint["optimizer"] = runner.optim_wrapper.state_dict()
    if schedulers:
        checkpoint["param_schedulers"] = _states(runner.param_schedulers or [])
    runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
    write_checkpoint(path, _plain(checkpoint))
    runner.logger.info(f"Saved {path}")


def _states(schedulers: Any) -> Any:
    if isinstance(schedulers, dict):
        return {name: _states(each) for name, each in schedulers.items()}
    return [scheduler.state_dict() for scheduler in schedulers]


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float | np.generic | np.ndarray | Tensor)


def _plain(value: Any) -> Any:
    """Built-in containers and numbers, and tensors on the CPU. A scheduler's functions come back when it is built."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if not callable(item)}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.cpu() if isinstance(value, Tensor) else value
