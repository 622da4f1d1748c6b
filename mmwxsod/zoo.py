"""Finding the configs and trained weights that ship with the package."""

import difflib
from pathlib import Path

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike

_PACKAGE = Path(__file__).parent
# Inside the package once installed; beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
WEIGHTS = _PACKAGE / "weights"
FOLDER_VARIABLE = "MMWXSOD_BACKBONES"  # names a folder of pretrained backbones, in place of the hub
SHIPPED_MODELS = ("lite", "small", "base")
PAPER_CONFIG = "wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384"


def list_configs() -> dict[str, Path]:
    """Shipped configs by file stem."""
    return {path.stem: path for path in sorted(CONFIGS.rglob("*.py")) if "_base_" not in path.parts}


def list_methods() -> dict[str, Path]:
    """The config of each method that the paper compares WFANet with, by the method's name in lower case."""
    names = sorted(path.stem for path in _PACKAGE.glob("models/methods/[!_]*.py"))
    return {name: min(CONFIGS.glob(f"{name}/*.py")) for name in names}


def find_config(name: PathLike) -> Path:
    """A file; or a shipped config by its stem, by its model's or method's name, or `wfanet` for the paper's."""
    if Path(name).is_file():
        return Path(name)
    configs = list_configs() | list_methods()
    configs["wfanet"] = configs[PAPER_CONFIG]
    configs |= {model: next(CONFIGS.glob(f"zoo/wfanet-{model}_*.py")) for model in SHIPPED_MODELS}
    stem = Path(name).name.removesuffix(".py")
    # `configs/wfanet/NAME.py` also works outside a checkout.
    if stem in configs and (stem == name or configs[stem].match(str(name))):
        return configs[stem]
    close = difflib.get_close_matches(stem, configs, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`mmwxsod configs` lists the names."
    raise MMWXSODError(f"{name} is neither a config file nor a shipped config. {hint}")


def find_weights(name: PathLike) -> Path:
    """A shipped model's weights by name, or a file."""
    path = WEIGHTS / f"{name}.safetensors" if name in SHIPPED_MODELS else Path(name)
    if not path.is_file():
        raise MMWXSODError(f"{path} does not exist. Give a checkpoint file or one of {', '.join(SHIPPED_MODELS)}.")
    return path
