"""Draw a model's weather confusion matrix.

The true weather comes from each photo's name, as in 0012_fog.jpg, or from its folder's, as in fog/0012.jpg.
"""

import argparse

from mmwxsod.cli._analyses import add_model, add_out
from mmwxsod.cli._models import open_predictor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a split, or a folder of photos")
    add_out(parser)
    add_model(parser)


def run(args: argparse.Namespace) -> int:
    from mmwxsod.analysis.photos import find_photos
    from mmwxsod.utils.files import refuse_overwrite

    photos = find_photos(args.folder)
    refuse_overwrite(args.out, *{photo.parent for photo in photos})
    predictor = open_predictor(args)
    from mmwxsod.analysis.confusion import count_confusion, write_confusion

    write_confusion(count_confusion(predictor, photos), predictor.weathers, args.out).print()
    print(f"Wrote confusion.png, .pdf and .json in {args.out}")
    return 0
