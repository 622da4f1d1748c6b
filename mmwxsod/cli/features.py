"""Draw the feature maps before and after the MSFM, or a light model's decoder stages."""

import argparse
from pathlib import Path

from mmwxsod.cli._analyses import add_model, add_out, internals_of, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="a photo, a folder of them, or a split")
    add_out(parser)
    add_model(parser, several=True)
    parser.add_argument("--limit", type=positive, default=8, help="photos from each folder (default: 8)")
    parser.add_argument("--seed", type=int, default=0, help="decides which (default: 0)")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.analysis.photos import find_photos, sample

    photos = []
    for path in args.inputs:
        photos += sample(find_photos(path), args.limit, args.seed) if path.is_dir() else [path]
    models = internals_of(args)
    from mmwxsod.analysis.features import write_features

    write_features(models, photos, args.out)
    print(f"Wrote features.csv, and <stem>-features.png and .pdf for each photo, in {args.out}")
    return 0
