"""The flags that `train` and `test` share."""

import argparse
import gc
import os
from typing import Any

from mmwxsod.cli._startup import add_imports, import_plugin


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or a name from `mmwxsod configs`")
    parser.add_argument("--work-dir", help="where logs and results go (default: work_dirs/<config>)")
    parser.add_argument("--data-root", help="the dataset's folder, in place of the config's")
    parser.add_argument("--fp32", action="store_true", help="plain fp32: no mixed precision, folding or graphs")
    parser.add_argument(
        "--cfg-options", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override config entries"
    )
    parser.add_argument(
        "--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none", help="torchrun needs none"
    )
    add_imports(parser)
    parser.add_argument("--local-rank", "--local_rank", help=argparse.SUPPRESS)


def leave_group() -> None:
    """A rank that exits while another still talks to it, or with the group alive, can abort the job at its very end."""
    import torch

    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gc.collect()  # The finished runner's model wrapper would keep the group's threads alive.
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


def config_of(args: argparse.Namespace) -> Any:
    from mmwxsod.errors import MMWXSODError
    from mmwxsod.zoo import find_config

    find_config(args.config)  # A misspelt name need not wait for torch.
    if malformed := [option for option in args.cfg_options if "=" not in option]:
        raise MMWXSODError(f"--cfg-options takes KEY=VALUE, not {malformed[0]}.")
    import_plugin(args)

    import torch
    from mmengine.config import DictAction

    from mmwxsod.apis.config import load_config

    parsed = argparse.Namespace()
    DictAction([], "options")(None, parsed, args.cfg_options)
    flags = {"work_dir": args.work_dir, "fp32": args.fp32, "launcher": args.launcher}
    if args.local_rank is not None:
        os.environ.setdefault("LOCAL_RANK", args.local_rank)
    config = load_config(
        args.config, parsed.options | {key: value for key, value in flags.items() if value}, args.data_root
    )
    if config.get("fp32"):
        torch.backends.cudnn.allow_tf32 = False  # On by default, and not fp32.
    if args.imports:  # The config in the work directory, and a sweep's own processes, then import them too.
        known = config.get("custom_imports", {}).get("imports", [])
        modules = [*([known] if isinstance(known, str) else known), *args.imports]
        config.custom_imports = {**config.get("custom_imports", {}), "imports": list(dict.fromkeys(modules))}
    return config
