"""Convert an official checkpoint: the WFANet authors', or that of a method that the paper compares."""

import argparse

from mmwxsod.cli._startup import import_plugin
from mmwxsod.zoo import list_methods


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SRC", help="the official file")
    parser.add_argument("target", metavar="DST", help="the .pth to write")
    methods = ["wfanet", *list_methods()]
    parser.add_argument("--method", type=str.lower, choices=methods, default="wfanet", help="default: wfanet")


def run(args: argparse.Namespace) -> int:
    import_plugin(args)
    from mmwxsod.apis.config import load_config
    from mmwxsod.checkpoint.importing import import_checkpoint

    import_checkpoint(args.source, args.target, args.method, load_config(args.method))
    print(f"Wrote {args.target}. Score it with: mmwxsod test {args.method} {args.target}")
    return 0
