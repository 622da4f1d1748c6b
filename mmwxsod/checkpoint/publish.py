"""Making the compact form of a trained model, in which the shipped ones come."""

from pathlib import Path

from mmwxsod.checkpoint.formats import write_compact
from mmwxsod.checkpoint.loading import frozen_pretrained_names, load_model
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, refuse_overwrite


def publish(checkpoint: PathLike, target: PathLike) -> None:
    """Write fp16 safetensors with no optimiser state, no distiller and no frozen pretrained weights."""
    refuse_overwrite(target, checkpoint)
    if Path(target).suffix != ".safetensors":
        raise MMWXSODError(f"The name {target} must end in .safetensors.")
    model, description = load_model(checkpoint)
    frozen = frozen_pretrained_names(model)
    write_compact(
        target, {name: value for name, value in model.state_dict().items() if name not in frozen}, description
    )
