"""Reading a config by name or path, with the command line's changes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmwxsod import plugin  # noqa: F401
from mmwxsod.checkpoint.loading import build_for_inference
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.config_errors import config_errors
from mmwxsod.utils.files import PathLike
from mmwxsod.zoo import CONFIGS, find_config


def load_config(name: PathLike, options: dict[str, Any] | None = None, data_root: PathLike | None = None) -> Config:
    """`options` are dotted keys, as for --cfg-options. `data_root` replaces that of every `WXSODDataset`."""
    # Outside configs inherit through it. mmengine pastes it into their source, where a backslash would be an escape.
    os.environ["MMWXSOD_CONFIGS"] = Path(os.environ.get("MMWXSOD_CONFIGS") or CONFIGS).as_posix()
    path = find_config(name)
    if path.suffix not in (".py", ".json", ".yaml", ".yml"):
        raise MMWXSODError(f"{path} is not a config. Give the config first, then the checkpoint.")
    with _reading(path):
        config = Config.fromfile(path)
    for loader in ("train_dataloader", "val_dataloader", "test_dataloader") if data_root is not None else ():
        for dataset in wxsod_datasets(config.get(loader)):
            dataset["data_root"] = str(data_root)
    with _reading("--cfg-options"):
        config.merge_from_dict(options or {})
    config.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    return config


@contextmanager
def _reading(source: object) -> Iterator[None]:
    try:
        yield
    except MMWXSODError:
        raise
    except Exception as error:  # A config is a program, and can fail in any way.
        cause = error.__context__ if isinstance(error.__context__, ImportError) else error  # under custom_imports
        text = (
            f"{cause.msg}, in line {cause.lineno}" if isinstance(cause, SyntaxError) else " ".join(str(cause).split())
        )
        raise MMWXSODError(f"Cannot read {source}: {type(cause).__name__}: {text}") from error


def build_model(config: Config) -> Any:
    """The config's model as a WFANet, with random weights and no distiller. Nothing is downloaded."""
    with config_errors(config.filename):
        return build_for_inference(config.model)


def wxsod_datasets(node: Any) -> Iterator[dict[str, Any]]:
    """The `WXSODDataset`s in a part of a config, at any depth."""
    if isinstance(node, dict) and node.get("type") == "WXSODDataset":
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from wxsod_datasets(child)
