"""From a stored file to a model: weights that must fit, and a description that may name registered classes only."""

import importlib
import re
from typing import Any, NamedTuple

from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS
from torch import nn

from mmwxsod.checkpoint.formats import Description, description_of, read_checkpoint
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.utils.files import PathLike
from mmwxsod.zoo import find_weights


class Loaded(NamedTuple):
    model: Any  # a WFANet in eval mode, on the CPU
    description: Description


def load_model(name: PathLike, backbones: PathLike | None = None) -> Loaded:
    """A shipped model by name, or any checkpoint that mmwxsod wrote.

    `backbones` is a folder with the frozen backbone of a compact file, in place of the hub.
    """
    path = find_weights(name)
    checkpoint = read_checkpoint(path)
    description = description_of(checkpoint, path)
    config = _vetted(description["model"], path)
    config.pop("distiller", None)
    model = build_for_inference(config)
    for backbone in _frozen_backbones(model).values() if backbones else ():
        backbone.pretrained = str(backbones)
    load_weights(model, checkpoint, path)
    return Loaded(model.eval(), {**description, "model": config})


def build_for_inference(config: dict[str, Any]) -> Any:
    """The WFANet of a config's `model`, with random weights and no distiller. Nothing is downloaded."""
    config = {key: value for key, value in config.items() if key != "distiller"}
    if config["type"] == "EncoderDecoder":  # WFANet holds the same parts under the same names, and adds `infer`.
        config["type"] = "WFANet"
    with DefaultScope.overwrite_default_scope("mmseg"):
        return MODELS.build(ConfigDict(config))


def load_weights(model: nn.Module, checkpoint: dict[str, Any], path: PathLike) -> None:
    """Load all of the model's weights, or stop. Only a distiller's may be missing or left over."""
    optional: set[str] = set()
    if checkpoint["meta"].get("mmwxsod", {}).get("compact"):
        optional = frozen_pretrained_names(model)
        for backbone in _frozen_backbones(model).values():
            backbone.load_pretrained()
    state = {name.removeprefix("module."): value for name, value in checkpoint["state_dict"].items()}
    try:
        missing, unexpected = model.load_state_dict(state, strict=False)
    except RuntimeError as error:
        faults = [f"other shapes for {name_some(re.findall(r'size mismatch for (.+?):', str(error)), 3)}"]
    else:
        faults = [
            f"{fault} {name_some(kept, 3)}"
            for fault, names in (("no", missing), ("the unknown", unexpected))
            if (kept := [name for name in names if name not in optional and not name.startswith("distiller.")])
        ]
    if faults:
        authors = "gb_head1.weight" in state
        cure = (
            "Convert the authors' file with `mmwxsod import-checkpoint`" if authors else "Use the config it came from"
        )
        raise MMWXSODError(f"The weights in {path} do not fit the model: it has {'; and '.join(faults)}. {cure}.")


def frozen_pretrained_names(model: nn.Module) -> set[str]:
    """The weights that the compact form leaves out, because their makers publish them."""
    return {
        name
        for prefix, backbone in _frozen_backbones(model).items()
        for name, parameter in backbone.named_parameters(prefix)
        if not parameter.requires_grad
    }


def _frozen_backbones(model: nn.Module) -> dict[str, TimmBackbone]:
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
