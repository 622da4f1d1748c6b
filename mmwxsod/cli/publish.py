"""Shrink a checkpoint to the compact form that the shipped models have."""

import argparse
from pathlib import Path

from mmwxsod.cli._startup import add_imports, import_plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a checkpoint from `mmwxsod train`")
    parser.add_argument("target", type=Path, help="the .safetensors to write")
    add_imports(parser)


def run(args: argparse.Namespace) -> int:
    import_plugin(args)
    from mmwxsod.checkpoint.publish import publish

    publish(args.checkpoint, args.target)
    print(f"Wrote {args.target} ({args.target.stat().st_size / 1e6:.1f} MB).")
    return 0
