#!/usr/bin/env python3
"""Draw one photo in every weather, from mild to extreme. Each tile has a look of its own."""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image, write_image
from mmwxsod.synthesis.weather import weather_photo
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.files import refuse_overwrite

SEVERITIES = (0.0, 0.33, 0.67, 1.0)
TILE_WIDTH = 220


def contact_sheet(photo: np.ndarray, seed: int) -> np.ndarray:
    photo = resize_image(photo, (max(round(photo.shape[0] * TILE_WIDTH / photo.shape[1]), 1), TILE_WIDTH))
    seeds = np.random.default_rng(seed)

    def tile(weather: str, severity: float) -> np.ndarray:
        image = weather_photo(photo, weather, severity, int(seeds.integers(2**32)))
        image = np.pad(image, ((20, 2), (2, 2), (0, 0)), constant_values=255)
        label = f"{weather}, severity {severity:g}"
        return cv2.putText(image, label, (2, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)

    return np.vstack([np.hstack([tile(weather, severity) for severity in SEVERITIES]) for weather in WEATHERS[1:]])


def main(args: argparse.Namespace) -> None:
    if args.photo:
        refuse_overwrite(args.out, args.photo)
        photo = read_image(args.photo)
    else:
        from skimage import data

        photo = data.coffee()  # By Rachel Michetti, CC0
    write_image(args.out, contact_sheet(photo, args.seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="default: scikit-image's cup of coffee")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the picture to write")
    parser.add_argument("--seed", type=int, default=0)
    try:
        main(parser.parse_args())
    except MMWXSODError as error:
        sys.exit(str(error))
