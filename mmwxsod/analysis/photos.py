"""Choosing the photos that an analysis runs on."""

import random
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.taxonomy import WEATHERS, split_stem
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import list_images
from mmwxsod.utils.splits import find_splits

Item = TypeVar("Item")


def find_photos(folder: PathLike) -> list[Path]:
    """The photos of a split, without its masks; or else all the images under `folder`."""
    splits = []
    with suppress(MMWXSODError):
        splits = find_splits(folder)
    if len(splits) > 1:
        raise MMWXSODError(f"{folder} holds several splits ({name_some(split.name for split in splits)}). Name one.")
    if not (photos := list_images(splits[0].images if splits else folder, nested=True)):
        raise MMWXSODError(f"{folder} holds no images.")
    return photos


def weather_of(photo: Path, weathers: Sequence[str] = WEATHERS) -> str | None:
    """From its name, as in `0012_fog.jpg`, or else from its folder's, as in `fog/0012.jpg`."""
    folder = photo.absolute().parent.name.lower()
    return split_stem(photo.stem, weathers)[1] or (folder if folder in weathers else None)


def sample(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """At most `limit`, drawn at random, in their order."""
    return [items[i] for i in sorted(random.Random(seed).sample(range(len(items)), min(limit, len(items))))]
