"""Time everything, each beside its baseline in the same run."""

import argparse
import importlib
import json
from dataclasses import asdict

from mmwxsod.cli._startup import import_plugin

SUITES = ("inference", "training", "prediction", "synthesis", "scoring")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small jobs, few repeats and no compiling: rough figures")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each row")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.benchmark.tables import Column, Table
    from mmwxsod.errors import MMWXSODError, name_some

    if unknown := set(args.suites) - set(SUITES):
        raise MMWXSODError(f"There is no suite {name_some(unknown)}. They are {', '.join(SUITES)}.")
    columns = {
        name: Column(name, digits=digits)
        for name, digits in (("Ours", 2), ("Baseline", 2), ("Ratio", 1), ("Peak MiB", 0))
    }
    for suite in args.suites or SUITES:
        if suite in ("inference", "training", "prediction"):
            import_plugin(args)  # The process is then tuned as for those commands.
        rows = {}
        for row in importlib.import_module(f"mmwxsod.speed.{suite}").run(args.quick):
            ratio = row.baseline and row.ours / row.baseline
            if args.json:
                print(json.dumps({"suite": suite, **asdict(row), "ratio": ratio}), flush=True)
            rows[row.task] = {
                "Unit": row.unit,
                **dict(zip(columns, (row.ours, row.baseline, ratio, row.peak_mib), strict=True)),
                "Baseline is": row.baseline_name if row.baseline else None,
            }
        if not args.json:
            Table(rows, title=suite.capitalize(), label="Task", ranked=False, columns=columns).print()
    return 0
