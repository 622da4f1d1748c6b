"""Plot a model's accuracy against the severity of each weather.

It adds each weather to clean photos at each severity, and scores the predictions. Give photos that the model has not
been trained on.
"""

import argparse

from mmwxsod.cli._analyses import add_model, add_out, positive
from mmwxsod.cli._models import open_predictor
from mmwxsod.taxonomy import WEATHERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", metavar="IMAGES", help="a folder of clean photos")
    parser.add_argument("masks", metavar="MASKS", help="a folder with a mask of the same stem for each")
    add_out(parser)
    add_model(parser)
    parser.add_argument("--weathers", nargs="+", choices=WEATHERS[1:], default=WEATHERS[1:], help="default: all")
    parser.add_argument(
        "--severities", nargs="+", type=float, default=[0, 0.25, 0.5, 0.75, 1], help="default: 0 0.25 0.5 0.75 1"
    )
    parser.add_argument("--limit", type=positive, default=100, help="how many of the photos (default: 100)")
    parser.add_argument("--seed", type=int, default=0, help="decides the photos and the looks (default: 0)")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.analysis.photos import sample
    from mmwxsod.utils.files import refuse_overwrite
    from mmwxsod.utils.folders import pair_by_stem

    pairs = sample(pair_by_stem(args.images, args.masks), args.limit, args.seed)
    refuse_overwrite(args.out, args.images, args.masks)
    predictor = open_predictor(args)
    from mmwxsod.analysis.severity import score_severities, write_severity

    scores = score_severities(predictor, pairs, args.weathers, args.severities, args.seed)
    for table in write_severity(scores, args.out):
        table.print()
    print(f"Scored {len(pairs):,} photos. Wrote severity.png, .pdf and .csv in {args.out}")
    return 0
