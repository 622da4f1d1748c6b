"""Making the compact form of a trained model, in which the shipped ones come."""

from pathlib import Path

import torch
from torch import nn

from mmwxsod.checkpoint.formats import write_compact
from mmwxsod.checkpoint.loading import frozen_backbones, load_model
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, refuse_overwrite


def publish(checkpoint: PathLike, target: PathLike) -> None:
    """Write fp16 safetensors with no optimiser state, no distiller and no frozen pretrained weights."""
    refuse_overwrite(target, checkpoint)
    if Path(target).suffix != ".safetensors":
        raise MMWXSODError(f"The name {target} must end in .safetensors.")
    model, description = load_model(checkpoint)
    published = published_names(model)
    state = {name: value for name, value in model.state_dict().items() if name not in published}
    write_compact(target, state, description)


def published_names(model: nn.Module) -> set[str]:
    """The frozen weights that are still their makers'. A hook may have unfrozen others for training."""
    names = set()
    for prefix, backbone in frozen_backbones(model).items():
        theirs = backbone.pretrained_weights()
        for name, weight in backbone.model.named_parameters():
            if not weight.requires_grad and name in theirs and torch.allclose(weight, theirs[name], atol=1e-5):
                names.add(f"{prefix}.model.{name}")
    return names
