"""Train a config."""

import argparse

from mmwxsod.cli._runs import add_run_arguments, config_of, leave_group


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--resume", action="store_true", help="go on from the work directory's last checkpoint")
    parser.add_argument("--amp", action="store_true", help="fp16 with loss scaling, for a GPU that has no bf16")


def run(args: argparse.Namespace) -> int:
    config = config_of(args)
    from mmwxsod.apis.run import train

    if args.resume:
        config.resume, config.load_from = True, None  # A fine-tuning config's load_from is where it began.
    train(config, args.amp)
    leave_group()
    return 0
