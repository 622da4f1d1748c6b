"""Turning an official checkpoint, of WFANet or of a compared method, into one of ours."""

from importlib import import_module
from typing import Any

import torch
from mmengine.config import Config

from mmwxsod.checkpoint.description import describe
from mmwxsod.checkpoint.formats import read_checkpoint, write_checkpoint
from mmwxsod.checkpoint.loading import build_for_inference, load_weights
from mmwxsod.checkpoint.official import State
from mmwxsod.datasets import WXSODDataset
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, refuse_overwrite


def import_checkpoint(source: PathLike, target: PathLike, method: str, config: Config) -> None:
    """Write a checkpoint that fits `config`, which is that of `method`."""
    refuse_overwrite(target, source)
    if str(target).endswith(".safetensors"):
        raise MMWXSODError(f"Name {target} with .pth. `mmwxsod publish` makes safetensors from that.")
    model, theirs = build_for_inference(config.model), _weights(read_checkpoint(source)["state_dict"])
    try:
        state = import_module(f"mmwxsod.checkpoint.official.{method}").convert(theirs, model.state_dict())
    except (KeyError, ValueError, RuntimeError, IndexError, StopIteration) as error:  # Any tensor may be absent or odd.
        raise MMWXSODError(f"The weights in {source} do not fit {method}: {error}. Is --method right?") from error
    meta = {"mmwxsod": describe(config), "cfg": config.pretty_text, "dataset_meta": WXSODDataset.METAINFO}
    checkpoint = {"state_dict": state, "meta": meta}
    load_weights(model, checkpoint, source)
    write_checkpoint(target, checkpoint)


def _weights(contents: dict[str, Any]) -> State:
    """Some releases keep them beside the optimiser's state, and some under DataParallel's prefix."""
    nested = (value for value in contents.values() if isinstance(value, dict) and value)
    state = next((each for each in nested if all(map(torch.is_tensor, each.values()))), contents)
    return {name.removeprefix("module."): value for name, value in state.items()}
