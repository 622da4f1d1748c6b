"""Score folders of saliency maps from any method.

Maps and masks pair by stem, and every mask needs a map. With several splits, each PRED_DIR holds a folder for each
split, or has one split's name in its path. Each method is tested against the first.
"""

import argparse
import json
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", nargs="+", metavar="PRED_DIR", help="a method's maps")
    parser.add_argument(
        "--gt",
        required=True,
        action="append",
        metavar="GT_DIR",
        help="a folder of masks, a split that holds gt/, or WXSOD's root; repeat it for more splits",
    )
    parser.add_argument("-o", "--out", help="write tables, per-image scores, curves and report.html to this folder")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON instead of tables")
    parser.add_argument("--details", action="store_true", help="as --json, with object sizes, intervals and tests")
    parser.add_argument("--wf", "--weighted-f", action="store_true", help="add weighted F, which is much slower")
    parser.add_argument("--paper", action="store_true", help="add the paper's 18 methods to a WXSOD split's table")
    parser.add_argument(
        "--images",
        action="append",
        default=[],
        metavar="DIR",
        help="the photos for the report, once for each split (default: input/ beside gt/)",
    )


def run(args: argparse.Namespace) -> int:
    from mmwxsod.benchmark.comparison import compare_by_split, details_of
    from mmwxsod.benchmark.entries import find_entries
    from mmwxsod.benchmark.report import check_output, write_report
    from mmwxsod.benchmark.results import Intervals
    from mmwxsod.benchmark.scoring import score_entries

    entries = find_entries(args.predictions, args.gt, args.images)
    if args.out:
        check_output(args.out, entries)
    intervals: Intervals = "by_group" if args.out or args.details else not args.json
    results = score_entries(entries, args.wf, intervals, progress=sys.stderr.isatty())
    comparisons = compare_by_split(results, args.paper)

    if args.details or args.json:
        scores = details_of(comparisons) if args.details else {e.name: result.scores() for e, result in results.items()}
        print(json.dumps(scores, indent=1))
        for entry, result in results.items():
            if result.resized:
                print(f"{entry.name}: resized {len(result.resized):,} maps to their masks.", file=sys.stderr)
    else:
        for comparison in comparisons:
            for table in comparison.overview():
                table.print()
    for comparison in comparisons:
        if args.paper and not comparison.paper_split:
            print(
                f"The paper's figures are left out for {comparison.split.name}: "
                "its images per weather are not those of WXSOD's test_sys or test_real.",
                file=sys.stderr,
            )
    if args.out:
        print(f"Wrote {write_report(args.out, comparisons)}", file=sys.stderr)
    return 0
