"""Finding images in folders, and pairing them by stem."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import SUFFIXES
from mmwxsod.taxonomy import SPLITS
from mmwxsod.utils.files import PathLike


def list_images(folder: PathLike, nested: bool = False, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """The images in `folder`, sorted. Hidden entries (macOS's `._*` among them) and other files are skipped."""
    folder = Path(folder)
    if not folder.is_dir():
        raise MMWXSODError(f"{folder} is not a folder.")
    found = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        path = folder / entry.name
        if nested and entry.is_dir(follow_symlinks=False):
            found += list_images(path, nested, suffixes)
        elif path.suffix.lower() in suffixes and not entry.is_dir():
            found.append(path)
    return found


def normal_stem(path: Path) -> str:
    """The stem that files pair by. macOS spells accents another way."""
    return unicodedata.normalize("NFC", path.stem)


def images_by_stem(folder: PathLike) -> dict[str, Path]:
    """The images in `folder` by stem, in sorted order. Two with one stem are ambiguous, and none is a wrong folder."""
    found: dict[str, Path] = {}
    for path in list_images(folder):
        stem = normal_stem(path)
        if found.setdefault(stem, path) is not path:
            raise MMWXSODError(f"{found[stem]} and {path.name} share a stem, so neither can be paired. Remove one.")
    if not found:
        raise MMWXSODError(f"{folder} holds no images.")
    return found


def pair_by_stem(folder: PathLike, partner_folder: PathLike, partner: str = "mask") -> list[tuple[Path, Path]]:
    """Each image in `folder` with the one of the same stem in `partner_folder`, which may hold more."""
    images, partners = images_by_stem(folder), images_by_stem(partner_folder)
    if missing := [path.name for stem, path in images.items() if stem not in partners]:
        raise MMWXSODError(f"{partner_folder} has no {partner} for {len(missing):,} of {folder}: {name_some(missing)}.")
    return [(path, partners[stem]) for stem, path in images.items()]


def wxsod_root(root: PathLike) -> Path:
    """The folder that holds WXSOD's splits: `root`, or the one that the archive unpacks to, in either spelling."""
    for folder in (Path(root), Path(root, "WXSOD_data"), Path(root, "WXSDO_data")):
        if any((folder / split).is_dir() for split in SPLITS):
            return folder
    cause = f"holds none of {', '.join(SPLITS)}" if Path(root).is_dir() else "is not a folder"
    raise MMWXSODError(f"The dataset root {root} {cause}. `mmwxsod download` fetches WXSOD.")
