"""Converting a checkpoint of the authors' release (github.com/C-water/WXSOD)."""

import re

from timm.models.pvt_v2 import checkpoint_filter_fn

from mmwxsod.checkpoint.official import State

_PVT = "encoder.encoder."
# Their names, then ours. They count from 1, and in the neck from the coarsest level.
_RENAMES = (
    (r"weather_extractor\.0", "weather_branch.backbone.model.conv1"),
    (r"weather_extractor\.1", "weather_branch.backbone.model.bn1"),
    (r"weather_extractor\.([4-7])", lambda n: f"weather_branch.backbone.model.layer{n - 3}"),
    (r"wpm\.CNR(\d)", lambda n: f"weather_branch.wpm.{n - 1}"),
    (r"decoder1\.gfn_gb\.squ_(\d)", lambda n: f"neck.projections.{4 - n}"),
    (r"decoder1\.gfn_gb\.CNR(\d)", lambda n: f"neck.outputs.{4 - n}"),
    (r"decoder1\.gfn_gb\.CFM(\d)\.CNR(\d)", lambda n, unit: f"neck.gates.{3 - n}.cnr{unit}"),
    (r"decoder1\.conv(\d)\.weather_branch\.0", lambda n: f"decode_head.msfm.units.{n - 1}.weather_conv"),
    (r"decoder1\.conv(\d)\.weather_branch\.1", lambda n: f"decode_head.msfm.units.{n - 1}.weather_norm"),
    (r"decoder1\.conv(\d)\.fusion", lambda n: f"decode_head.msfm.units.{n - 1}.fusion"),
    (r"decoder1\.final_conv", "decode_head.msfm.output"),
    (r"gb_head(\d)", lambda n: f"decode_head.level_heads.{n - 1}"),
    (r"predictor\.fuse", "decode_head.predictor.attention"),
    (r"head", "decode_head.predictor.conv"),
    (r"classifier\.add_block", "auxiliary_head.hidden"),
    (r"classifier\.classifier\.0", "auxiliary_head.classifier"),
)


def convert(theirs: State, _: State) -> State:
    """Their state dict under our names. A name that is not theirs stays as it is."""
    pvt = checkpoint_filter_fn(
        {name[len(_PVT) :]: value for name, value in theirs.items() if name.startswith(_PVT)}, None
    )
    ours = {f"backbone.model.{name.replace('stages.', 'stages_')}": value for name, value in pvt.items()}
    for name, value in theirs.items():
        if name.startswith(_PVT):
            continue
        name = _rename(name)
        if ".msfm." in name and name.endswith("num_batches_tracked"):
            continue
        is_shared_statistic = ".msfm." in name and ".running_" in name  # One row, which loading gives to every level
        ours[name] = value[None] if is_shared_statistic else value
    return ours


def _rename(name: str) -> str:
    for pattern, new in _RENAMES:
        if match := re.fullmatch(rf"{pattern}\.(.+)", name):
            *numbers, rest = match.groups()
            prefix = new(*map(int, numbers)) if callable(new) else new
            if not prefix.startswith(("weather_branch.backbone", "auxiliary_head", "decode_head.predictor")):
                rest = rest.replace("0.", "conv.").replace("1.", "norm.")  # the two halves of a CNR
            return f"{prefix}.{rest}"
    return name
