"""Score folders of saliency maps from any method.

Maps and masks pair by stem, less any ending that a whole folder has, such as _sal. Every mask needs a map. With several
splits, each PRED_DIR holds a folder for each split, or has one split's name in its path. Each method is tested against
the next best.
"""

import argparse
import json
import sys

from mmwxsod.cli._analyses import positive
from mmwxsod.errors import MMWXSODError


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
    parser.add_argument(
        "--images",
        action="append",
        default=[],
        metavar="DIR",
        help="the photos for the report, once for each split (default: input/ beside gt/)",
    )
    parser.add_argument("--costs", metavar="CSV", help="parameters and MACs for the table, as in `cost`'s cost.csv")
    add_report_arguments(parser)


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `sweep` shares."""
    parser.add_argument("--wf", "--weighted-f", action="store_true", help="add weighted F, which is much slower")
    parser.add_argument("--paper", action="store_true", help="add the paper's 18 methods to a WXSOD split's table")
    parser.add_argument(
        "--columns",
        nargs="+",
        default=[],
        metavar="KEY",
        help="the columns of the table over all splits (default: mae s f_mean e_mean params macs)",
    )
    figure = parser.add_argument_group("comparison.pdf, the methods' maps side by side")
    figure.add_argument("--figure-images", nargs="+", default=[], metavar="STEM", help="the images to show, in order")
    figure.add_argument(
        "--figure-rows",
        type=positive,
        default=6,
        metavar="N",
        help="or else how many of those where the methods differ most (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    from mmwxsod.benchmark.comparison import compare_by_split, details_of, notes_on_paper
    from mmwxsod.benchmark.entries import find_entries
    from mmwxsod.benchmark.qualitative import check_chosen
    from mmwxsod.benchmark.report import check_output, write_report
    from mmwxsod.benchmark.results import Intervals
    from mmwxsod.benchmark.scoring import score_entries
    from mmwxsod.benchmark.wide_table import COSTS, choose_columns, read_costs, scores_by_method, wide_table

    entries = find_entries(args.predictions, args.gt, args.images)
    columns = choose_columns(args.columns, args.wf)
    if set(args.columns) & set(COSTS) and not (args.costs or args.paper):
        raise MMWXSODError("Maps do not tell their method's parameters or MACs. Give those with --costs.")
    costs = read_costs(args.costs, list(dict.fromkeys(entry.method for entry in entries))) if args.costs else {}
    check_chosen(args.figure_images, {entry.split for entry in entries})
    if args.out:
        check_output(args.out, entries, args.costs)
    elif args.images or args.costs or args.columns or args.figure_images:
        print("--images, --costs, --columns and --figure-images are for the reports, which need -o.", file=sys.stderr)
    intervals: Intervals = "by_group" if args.out or args.details else not args.json
    results = score_entries(entries, args.wf or "wf" in columns, intervals, progress=sys.stderr.isatty())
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
    for note in notes_on_paper(comparisons) if args.paper else ():
        print(note, file=sys.stderr)
    if args.out:
        table = wide_table(scores_by_method(comparisons), costs, columns, comparisons)
        page = write_report(args.out, comparisons, table, args.figure_images, args.figure_rows)
        print(f"Wrote {page}", file=sys.stderr)
    return 0
