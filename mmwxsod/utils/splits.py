"""Finding a dataset's splits, in WXSOD's layout or in those of other saliency sets."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import SPLITS
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import list_images

_IMAGE_FOLDER = re.compile(r"(.*[-_ ])?(inputs?|images?|imgs?|rgb)", re.IGNORECASE)
_MASK_FOLDER = re.compile(r"(.*[-_ ])?(gts?|masks?)", re.IGNORECASE)
_DEPTH = 2  # How far below the root a split may lie


class Split(NamedTuple):
    name: str
    images: Path
    masks: Path


def find_splits(root: PathLike) -> list[Split]:
    """The folders that hold a folder of images and one of masks, such as input/ and gt/, or X-Image/ and X-Mask/."""

    def walk(folder: Path, depth: int) -> Iterator[Split]:
        children = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")) and path.is_dir())
        images = [path for path in children if _IMAGE_FOLDER.fullmatch(path.name)]
        masks = [path for path in children if _MASK_FOLDER.fullmatch(path.name)]
        name = folder.relative_to(root).as_posix() if depth else folder.resolve().name
        if len(images) == len(masks) == 1:
            yield Split(name, images[0], masks[0])
        elif images and masks:  # DUTS-TR-Image beside DUTS-TE-Image
            for path in images:
                prefix = _prefix(_IMAGE_FOLDER, path)
                partners = [each for each in masks if _prefix(_MASK_FOLDER, each) == prefix]
                if len(partners) != 1:
                    raise MMWXSODError(f"{path} has {len(partners)} folders of masks with a name like its own.")
                yield Split(path.relative_to(root).as_posix(), path, partners[0])
        elif folder.name in SPLITS or any(map(list_images, images + masks)):  # Half a split, which the audit reports
            yield Split(name, (images or [folder / "input"])[0], (masks or [folder / "gt"])[0])
        for child in children if depth < _DEPTH else ():
            if child not in images + masks:
                yield from walk(child, depth + 1)

    if not Path(root).is_dir():
        raise MMWXSODError(f"{root} is not a folder.")
    if not (splits := list(walk(Path(root), 0))):
        raise MMWXSODError(f"{root} holds no split: a folder with input/ and gt/, or with images/ and masks/.")
    return sorted(splits, key=lambda split: (*SPLITS, Path(split.name).name).index(Path(split.name).name))


def _prefix(pattern: re.Pattern[str], folder: Path) -> str:
    return re.sub(f"^{pattern.pattern}$", r"\1", folder.name.lower())
