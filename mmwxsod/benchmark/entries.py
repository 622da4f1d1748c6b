"""Which folder of maps is which method on which split, and what to call them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.taxonomy import SPLITS
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import list_images, normal_stem, pair_by_stem, wxsod_root

Folders = PathLike | Iterable[PathLike]

_MASK_FOLDERS = ("gt", "mask", "masks")  # Names that say nothing about the split: its name is their parent's.


@dataclass(frozen=True)
class ScoredSplit:
    name: str
    masks: Path
    photos: Path | None  # For the report's pictures only.
    only: frozenset[str] | None = None  # The stems to score, if not those of all the masks.


@dataclass(frozen=True)
class Entry:
    """One method on one split."""

    name: str  # Unique among all the entries.
    method: str  # Unique within the split, and the same on each.
    split: ScoredSplit
    maps: Path

    def pairs(self) -> list[tuple[Path, Path]]:
        """Each mask with its map, in the order in which they are scored."""
        if self.split.only is None:
            return pair_by_stem(self.split.masks, self.maps, partner="prediction")
        pairs = pair_by_stem(self.maps, self.split.masks)
        return [(mask, prediction) for prediction, mask in pairs if normal_stem(mask) in self.split.only]


def find_entries(predictions: Folders, masks: Folders, photos: Folders = ()) -> list[Entry]:
    """Match folders of maps to splits. With several, a folder holds one folder a split, or its path names its split."""
    methods, datasets = _folders(predictions), _folders(masks)
    if not methods or not datasets:
        raise MMWXSODError("Name at least one folder of maps and one of masks.")
    found = {dataset: _mask_folders(dataset) for dataset in datasets}
    splits = _splits(list(dict.fromkeys(path for paths in found.values() for path in paths)), _folders(photos))
    matches: dict[Path, tuple[ScoredSplit, Path]] = {}  # by folder of maps: its split, and its path less the split
    for folder in methods:
        matches |= _match(folder, splits)
    used = {split.masks for split, _ in matches.values()}
    if unused := [dataset for dataset, paths in found.items() if used.isdisjoint(paths)]:
        raise MMWXSODError(f"No folder of maps is named after the split in {name_some(unused)}.")
    names = unique_suffixes(list(matches))
    labels = unique_suffixes([method for _, method in matches.values()])
    entries = [Entry(names[maps], labels[method], split, maps) for maps, (split, method) in matches.items()]
    if len({(entry.method, entry.split) for entry in entries}) < len(entries):  # Such as a/test beside test/a.
        return [replace(entry, method=entry.name) for entry in entries]
    return entries


def unique_suffixes(paths: Sequence[Path]) -> dict[Path, str]:
    """Each absolute path's shortest ending that no other has."""
    endings = Counter(path.parts[start:] for path in set(paths) for start in range(len(path.parts)))
    return {
        path: next(
            Path(*path.parts[start:]).as_posix()
            for start in reversed(range(len(path.parts)))
            if endings[path.parts[start:]] == 1
        )
        for path in paths
    }


def _folders(folders: Folders) -> list[Path]:
    paths = [Path(folders)] if isinstance(folders, str | os.PathLike) else [Path(folder) for folder in folders]
    for path in paths:
        if not path.is_dir():
            raise MMWXSODError(f"{path} is not a folder.")
    # A link keeps the name that the user gave it, unless `..` has to be followed through it.
    return [path.resolve() if os.pardir in path.parts else path.absolute() for path in paths]


def _mask_folders(folder: Path) -> list[Path]:
    """`folder` is a split that holds `gt`, a dataset in WXSOD's layout, or the masks themselves."""
    if (folder / "gt").is_dir():
        return [folder / "gt"]
    try:
        root = wxsod_root(folder)
    except MMWXSODError:
        return [folder]
    return [root / split / "gt" for split in SPLITS if (root / split / "gt").is_dir()] or [folder]


def _splits(masks: list[Path], photos: list[Path]) -> list[ScoredSplit]:
    if photos and len(photos) != len(masks):
        raise MMWXSODError(f"Give one folder of photos for each of the {len(masks)} splits, not {len(photos)}.")
    for mask_folder, photo_folder in zip(masks, photos, strict=False):
        if photo_folder.samefile(mask_folder):
            raise MMWXSODError(f"{photo_folder} holds the masks, not their photos.")
        pair_by_stem(mask_folder, photo_folder, partner="photo")
    homes = [path.parent if path.name.lower() in _MASK_FOLDERS else path for path in masks]
    names = [home.name for home in homes]
    if len(set(names)) < len(names):
        raise MMWXSODError(f"Splits are matched to maps by name, but the names repeat: {name_some(names)}.")
    beside = [home / "input" if (home / "input").is_dir() else None for home in homes]
    return [ScoredSplit(*fields) for fields in zip(names, masks, photos or beside, strict=True)]


def _match(folder: Path, splits: list[ScoredSplit]) -> dict[Path, tuple[ScoredSplit, Path]]:
    inside = {folder / split.name: (split, folder) for split in splits if (folder / split.name).is_dir()}
    if inside and not list_images(folder):
        return inside
    by_name = {split.name: split for split in splits}
    for index, part in reversed(list(enumerate(folder.parts))):
        if part in by_name:
            return {folder: (by_name[part], Path(*folder.parts[:index], *folder.parts[index + 1 :]))}
    if len(splits) > 1:
        raise MMWXSODError(
            f"Cannot tell which split {folder} is for: it has none of {name_some(by_name)} in its path or as a folder."
        )
    return {folder: (splits[0], folder)}
