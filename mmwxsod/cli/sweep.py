"""Train and test several configs or training sets, and gather one table.

Give the same command again to go on: it skips what is finished and resumes what was stopped. A run whose settings or
data have changed starts afresh in a new folder. A failed run does not stop the others, but makes the exit status 1.
"""

import argparse
import signal
from functools import partial
from pathlib import Path

from mmwxsod.cli._analyses import add_configs, add_out, configs_of, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_configs(parser)
    add_out(parser, "work_dirs/sweep")
    parser.add_argument(
        "--data-root",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="ROOT",
        help="training sets: in WXSOD's layout, or a folder of images beside one of masks (default: the config's)",
    )
    parser.add_argument(
        "--test-root", type=Path, help="holds every run's test splits (default: the first ROOT that has any)"
    )
    parser.add_argument("--nproc", type=positive, help="run under torchrun with this many processes")


def run(args: argparse.Namespace) -> int:
    configs = configs_of(args)
    from mmwxsod.analysis.sweep import Sweep, write_sweep

    sweep = Sweep(Path(args.out), args.data_root, args.test_root, args.nproc, partial(print, flush=True))
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` stops the training too.
    try:
        outcomes = sweep.run(configs)
    finally:
        signal.signal(signal.SIGTERM, handler)
    write_sweep(outcomes, args.out).print()
    print(f"Wrote the table as sweep.* in {args.out}")
    return int(any(outcome.error for outcome in outcomes.values()))
