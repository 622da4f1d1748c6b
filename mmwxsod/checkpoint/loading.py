"""From a stored file to a model: weights that must fit, and a description that may name registered classes only."""

import importlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS
from torch import nn

from mmwxsod.checkpoint.description import Description
from mmwxsod.checkpoint.formats import description_of, read_checkpoint
from mmwxsod.checkpoint.sources import locate
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.utils.config_errors import config_errors
from mmwxsod.utils.files import PathLike


class Loaded(NamedTuple):
    model: Any  # a segmentor in eval mode, on the CPU
    description: Description


def load_model(name: PathLike, backbones: PathLike | None = None) -> Loaded:
    """A shipped model by name, or any checkpoint that mmwxsod wrote.

    `backbones` is a folder with the frozen backbone of a compact file, in place of the hub.
    """
    path = locate(name)
    checkpoint = read_checkpoint(path)
    description = description_of(checkpoint, path)
    config = _vetted(description["model"], path)
    config.pop("distiller", None)
    with config_errors(path):
        model = build_for_inference(config)
    for backbone in frozen_backbones(model).values() if backbones else ():
        backbone.pretrained = str(backbones)
    complete(model, checkpoint)
    load_weights(model, checkpoint, path)
    return Loaded(model.eval(), {**description, "model": config})


def build_for_inference(config: dict[str, Any]) -> Any:
    """The WFANet of a config's `model`, with random weights and no distiller. Nothing is downloaded."""
    config = {key: value for key, value in config.items() if key != "distiller"}
    if config["type"] == "EncoderDecoder":  # WFANet holds the same parts under the same names, and adds `infer`.
        config["type"] = "WFANet"
    with DefaultScope.overwrite_default_scope("mmseg"):
        return MODELS.build(ConfigDict(config))


def complete(model: nn.Module, checkpoint: dict[str, Any]) -> None:
    """Put the frozen pretrained weights that a compact file leaves out into its `state_dict`."""
    state = checkpoint["state_dict"]
    is_compact = checkpoint["meta"].get("mmwxsod", {}).get("compact")
    for prefix, backbone in frozen_backbones(model).items() if is_compact else ():
        frozen = {name: weight for name, weight in backbone.named_parameters(prefix) if not weight.requires_grad}
        if missing := {name: weight.detach() for name, weight in frozen.items() if name not in state}:
            backbone.load_pretrained()
            state.update(missing)


def load_weights(model: nn.Module, checkpoint: dict[str, Any], path: PathLike, skip: Sequence[str] = ()) -> None:
    """Load all of the model's weights, or stop. The parts that `skip` names keep theirs, whatever the file holds."""
    skipped = tuple(f"{part}." for part in skip)
    state = {name.removeprefix("module."): value for name, value in checkpoint["state_dict"].items()}
    if idle := [
        part for part in skipped if not any(f"{key}.".startswith(part) for key in [*state, *model.state_dict()])
    ]:
        raise MMWXSODError(f"load_skip names {idle[0][:-1]}, which is neither in the model nor in {path}.")
    state = {name: value for name, value in state.items() if not f"{name}.".startswith(skipped)}
    try:
        missing, unexpected = model.load_state_dict(state, strict=False)
    except RuntimeError as error:
        faults = [f"other shapes for {name_some(re.findall(r'size mismatch for (.+?):', str(error)), 3)}"]
    else:
        optional = (*skipped, "distiller.")  # A model is whole with or without its distiller.
        faults = [
            f"{fault} {name_some(kept, 3)}"
            for fault, names in (("no", missing), ("the unknown", unexpected))
            if (kept := [name for name in names if not f"{name}.".startswith(optional)])
        ]
    if faults:
        cure = "Use the config it came from, or to train such parts anew, name them as in load_skip=['decode_head']"
        if "gb_head1.weight" in state:
            cure = "Convert the authors' file with `mmwxsod import-checkpoint`"
        raise MMWXSODError(f"The weights in {path} do not fit the model: it has {'; and '.join(faults)}. {cure}.")


def frozen_backbones(model: nn.Module) -> dict[str, TimmBackbone]:
    """The backbones, by name, with frozen weights that their makers publish."""
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, TimmBackbone)
        and module.pretrained  # Random weights are published nowhere else.
        and not all(parameter.requires_grad for parameter in module.parameters())
    }


def _vetted(config: Any, path: PathLike) -> Any:
    """mmengine imports and calls any dotted `type`, such as `os.system`, so a file may not use one."""
    if isinstance(config, list):
        return [_vetted(item, path) for item in config]
    if not isinstance(config, dict):
        return config
    scope, _, name = str(config.get("type", "None")).rpartition(".")
    if scope in ("mmseg", "mmpretrain"):
        importlib.import_module(f"{scope}.models")
        allowed = name in importlib.import_module(f"{scope}.registry").MODELS.module_dict
    else:
        allowed = not scope and name[:1].isupper()
    if not allowed or config.get("_scope_", "mmseg") not in ("mmseg", "mmpretrain"):
        raise MMWXSODError(f"{path} asks for {config.get('type')!r}, which is not a registered model class.")
    # Initial weights are about to be replaced, and name files that would be unpickled.
    return {key: _vetted(value, path) for key, value in config.items() if key not in ("init_cfg", "checkpoint_path")}
