"""Finding images in folders, and pairing them by stem."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import SUFFIXES
from mmwxsod.taxonomy import SPLITS, WEATHERS, split_stem
from mmwxsod.utils.files import PathLike

_SEPARATOR = re.compile(r"[-_. ]")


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
            try:
                found += list_images(path, nested, suffixes)
            except OSError:  # such as a drive's lost+found. It is named when it is read, like any bad file.
                found.append(path)
        elif path.suffix.lower() in suffixes and not entry.is_dir():
            found.append(path)
    return found


def evenly_spaced(paths: Sequence[Path], most: int) -> list[Path]:
    """Up to `most` of `paths`, spread over all of them, and the same ones every time."""
    count = min(len(paths), most)
    return [paths[index * len(paths) // count] for index in range(count)]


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


def match_stems(images: dict[str, Path], partners: dict[str, Path]) -> dict[str, Path]:
    """The partner of each image that has one, by the image's stem.

    If no stem is on both sides, each side may have an ending of its own, as `cat_gt` and `cat_sal` do.
    """
    if same := {stem: partners[stem] for stem in images if stem in partners}:
        return same
    matches: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)  # by the two endings
    for own_ending in _common_endings(list(images)):
        for stem, path in partners.items():
            for ending in _endings(stem):
                if (own := stem.removesuffix(ending) + own_ending) in images:
                    matches[own_ending, ending][own] = path
        if matches:
            break
    most = max(map(len, matches.values()), default=0)
    best = [found for found in matches.values() if len(found) == most]
    if len(best) > 1:
        rivals = [next(iter(found.values())) for found in best]
        raise MMWXSODError(
            f"{rivals[0].parent} holds several kinds of file, such as {name_some(path.name for path in rivals)}, so "
            "they cannot be paired. Give each kind a folder."
        )
    return best[0] if best else {}


def mask_names(masks: Sequence[Path]) -> list[str]:
    """The masks' stems, less an ending that they all have after their weather, as in `0012_fog_gt`."""
    stems = [mask.stem for mask in masks]
    endings = _common_endings(stems)
    ending = next((end for end in endings if all(split_stem(stem.removesuffix(end))[1] for stem in stems)), "")
    return [stem.removesuffix(ending) for stem in stems]


def _endings(stem: str) -> Iterator[str]:
    """What may mark a kind of file, from nothing to several words. A weather or a number tells images apart instead."""
    yield ""
    for separator in reversed(list(_SEPARATOR.finditer(stem, 1))):
        ending = stem[separator.start() :]
        word = _SEPARATOR.split(ending)[1]
        if word.lower() in WEATHERS or word.isdigit():
            return
        yield ending


def _common_endings(stems: Sequence[str]) -> list[str]:
    return [ending for ending in _endings(stems[0] if stems else "") if all(stem.endswith(ending) for stem in stems)]


def pair_by_stem(folder: PathLike, partner_folder: PathLike, partner: str = "mask") -> list[tuple[Path, Path]]:
    """Each image in `folder` with its partner in `partner_folder`, which may hold more. See `match_stems`."""
    images = images_by_stem(folder)
    partners = match_stems(images, images_by_stem(partner_folder))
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
