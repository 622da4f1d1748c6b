"""List the shipped configs."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folder", action="store_true", help="print their folder alone, for $MMWXSOD_CONFIGS")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.zoo import CONFIGS, list_configs

    names = [f"{path.parent.relative_to(CONFIGS)!s:18} {name}" for name, path in list_configs().items()]
    print(CONFIGS.as_posix() if args.folder else "\n".join(names))
    return 0
