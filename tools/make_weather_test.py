#!/usr/bin/env python3
"""Degrade a clean test set with imgaug, into input/ and gt/ as in a split of WXSOD.

On DUTS-TE the defaults give DUTS-TE-weather: 1,000 images, the nine classes in turn. It is for testing only.
It needs `pip install --no-deps imgaug==0.4.0` and `pip install scikit-image six`.
"""

import argparse
import random
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import foreground_of, read_image, read_mask, write_image
from mmwxsod.synthesis.imgaug_recipe import imgaug_weather, import_augmenters
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.folders import pair_by_stem


def make_test_set(images: Path, masks: Path, out: Path, count: int, seed: int) -> None:
    import_augmenters()
    if any((out / folder).exists() for folder in ("input", "gt")):
        raise MMWXSODError(f"{out} already holds a split. Remove it, or choose another output.")
    pairs = pair_by_stem(images, masks)
    random.Random(seed).shuffle(pairs)
    for index, (image, mask) in enumerate(tqdm(pairs[:count], disable=None)):
        weather = WEATHERS[index % len(WEATHERS)]
        name = f"{index:04d}_{weather}.jpg"  # WXSOD's masks are JPEG files too.
        write_image(out / "input" / name, imgaug_weather(read_image(image), weather, seed + index))
        write_image(out / "gt" / name, foreground_of(read_mask(mask)) * np.uint8(255))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of clean photos, such as DUTS-TE-Image")
    parser.add_argument("masks", type=Path, help="a folder of their masks")
    parser.add_argument("out", type=Path, help="the split to write, such as data/DUTS/DUTS-TE-weather")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    try:
        make_test_set(**vars(parser.parse_args()))
    except MMWXSODError as error:
        sys.exit(str(error))
