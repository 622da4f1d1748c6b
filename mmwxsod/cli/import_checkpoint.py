"""Convert a checkpoint of the WFANet authors' release."""

import argparse

from mmwxsod.cli._startup import import_plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SRC", help="the authors' .pth")
    parser.add_argument("target", metavar="DST", help="the .pth to write")


def run(args: argparse.Namespace) -> int:
    import_plugin(args)
    from mmwxsod.apis.config import load_config
    from mmwxsod.checkpoint.authors import import_checkpoint

    import_checkpoint(args.source, args.target, load_config("wfanet"))
    print(f"Wrote {args.target}. Score it with: mmwxsod test wfanet {args.target}")
    return 0
