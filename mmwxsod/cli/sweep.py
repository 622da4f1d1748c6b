"""Train and test several configs, training sets or seeds, and write the tables, the report and the figures.

Give the same command again to go on: it skips what is finished and resumes what was stopped. A run whose settings or
data have changed starts afresh in a new folder. A failed run does not stop the others, but makes the exit status 1.
"""

import argparse
import signal
from functools import partial
from pathlib import Path

from mmwxsod.cli._analyses import add_configs, add_out, configs_of, positive
from mmwxsod.cli.score import add_report_arguments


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
    parser.add_argument(
        "--seeds",
        nargs="+",
        type=int,
        default=[],
        metavar="SEED",
        help="train once with each, and give the mean and deviation (default: the config's seed)",
    )
    add_report_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from mmwxsod.benchmark.wide_table import choose_columns

    columns = choose_columns(args.columns, args.wf)
    configs = configs_of(args)
    from mmwxsod.analysis.sweep import Sweep
    from mmwxsod.analysis.sweep_report import compare_runs, write_table
    from mmwxsod.benchmark.report import write_report

    out, say = Path(args.out), partial(print, flush=True)
    sweep = Sweep(out, args.data_root, args.test_root, args.nproc, say, args.seeds)
    sweep.check_images(configs, args.figure_images)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` stops the training too.
    try:
        outcomes = sweep.run(configs)
    finally:
        signal.signal(signal.SIGTERM, handler)
    comparisons = compare_runs(outcomes, args.wf or "wf" in columns, args.paper, say)
    table = write_table(outcomes, comparisons, columns, args.seeds, out)
    table.print()
    say(f"Wrote the table as sweep.* in {out}")
    if comparisons:
        say(f"Wrote {write_report(out / 'report', comparisons, table, args.figure_images, args.figure_rows)}")
    return int(any(outcome.errors for outcome in outcomes.values()))
