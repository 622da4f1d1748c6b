"""Convert a checkpoint of the WFANet authors' release."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SRC", help="the authors' .pth")
    parser.add_argument("target", metavar="DST", help="the .pth to write")


def run(args: argparse.Namespace) -> int:
    from mmwxsod import plugin  # noqa: F401
    from mmwxsod.apis.authors_checkpoint import import_checkpoint

    import_checkpoint(args.source, args.target)
    print(f"Wrote {args.target}. Score it with: mmwxsod test wfanet {args.target}")
    return 0
