"""The flags that the analyses share."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mmwxsod.cli._models import add_device
from mmwxsod.cli._runs import config_of
from mmwxsod.cli._startup import add_imports, import_plugin


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def add_out(parser: argparse.ArgumentParser, default: str = "work_dirs/analysis") -> None:
    parser.add_argument("-o", "--out", default=default, help="the folder for the results (default: %(default)s)")


def add_configs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="a config file, or a name from `mmwxsod configs`")
    parser.add_argument(
        "--cfg-options", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override entries in each"
    )
    add_imports(parser)


def add_model(parser: argparse.ArgumentParser, several: bool = False) -> None:
    text = "lite, small, base or a checkpoint (default: small)"
    if several:
        parser.add_argument("-m", "--model", action="append", help=f"{text}; repeat it to compare models")
    else:
        parser.add_argument("-m", "--model", default="small", help=text)
    add_imports(parser)
    add_device(parser)


def labelled(names: Sequence[str]) -> dict[str, str]:
    """Each name by a short label. For a path that is its shortest unique ending, without a config's `.py`."""
    from mmwxsod.benchmark.entries import unique_suffixes

    paths = {Path(os.path.abspath(name)): name for name in names}  # noqa: PTH100 (links keep their names)
    return {label.removesuffix(".py"): paths[path] for path, label in unique_suffixes(list(paths)).items()}


def configs_of(args: argparse.Namespace) -> dict[str, Any]:
    unset = dict.fromkeys(("work_dir", "fp32", "launcher", "local_rank", "data_root"))
    with redirect_stdout(sys.stderr):  # mmengine comments on some configs, which would spoil --json.
        return {
            label: config_of(
                argparse.Namespace(config=name, cfg_options=args.cfg_options, imports=args.imports, **unset)
            )
            for label, name in labelled(args.configs).items()
        }


def device_of(args: argparse.Namespace) -> tuple[Any, Any]:
    """The torch device and dtype."""
    import_plugin(args)
    from mmwxsod.runtime.precision import choose_device, inference_dtype

    device = choose_device(args.device)
    return device, inference_dtype(args.precision, device)


def internals_of(args: argparse.Namespace) -> dict[str, Any]:
    import_plugin(args)
    from mmwxsod.analysis.internals import Internals

    return {label: Internals(name, *device_of(args)) for label, name in labelled(args.model or ["small"]).items()}
