"""Which files a job reads, and what each result is called. Every rank comes to the same plan, whenever it starts."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import SUFFIXES
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import list_images
from mmwxsod.utils.signature import is_signed

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"})


class Task(NamedTuple):
    source: str  # absolute
    output: str  # relative to the output folder, with forward slashes
    stamp: tuple[int, int] | None  # the source's size and time of change
    renamed: bool  # whether `<stem>.png` was taken

    @property
    def is_video(self) -> bool:
        return self.output.endswith(".mp4")


def plan(inputs: Iterable[PathLike], out: Path) -> list[Task]:
    """A result is `<stem>.png`. If two want that name, or a file that is no earlier result has it, `<name>.png`."""
    candidates: dict[str, tuple[str, str, str]] = {}
    stamps, identities = {}, set()
    for source, folder in _sources([Path(os.path.abspath(path)) for path in inputs], out):  # noqa: PTH100
        suffix = ".mp4" if source.suffix.lower() in VIDEO_SUFFIXES else ".png"
        candidates.setdefault(str(source), (folder + source.stem + suffix, folder + source.name, suffix))
        if status := _status(source):
            stamps[str(source)] = status.st_size, status.st_mtime_ns
            identities.add((status.st_dev, status.st_ino))

    def is_free(name: str) -> bool:
        status = _status(f"{out}/{name}")
        return not status or ((status.st_dev, status.st_ino) not in identities and is_signed(out / name))

    claims = Counter(_folded(preferred) for preferred, _, _ in candidates.values())
    tasks = []
    for path, (preferred, longer, suffix) in candidates.items():
        name = preferred
        if claims[_folded(preferred)] > 1 or not is_free(preferred):
            others = (f"{longer}-{number}{suffix}" if number > 1 else longer + suffix for number in count(1))
            name = next(other for other in others if _folded(other) not in claims and is_free(other))
            claims[_folded(name)] = 1
        tasks.append(Task(path, name, stamps.get(path), name != preferred))
    return tasks


def _sources(inputs: list[Path], out: Path) -> Iterator[tuple[Path, str]]:
    """Each file, with the folder of its result: empty, or ending in a slash."""
    folders = {path for path in inputs if path.is_dir()}
    for path in inputs:
        if path not in folders:
            if not os.path.lexists(path):
                raise MMWXSODError(f"{path} does not exist.")
            yield path, ""
            continue
        found = list_images(path, nested=True, suffixes=SUFFIXES | VIDEO_SUFFIXES)
        real, real_out = path.resolve(), out.resolve()
        if real_out.is_relative_to(real) or real.is_relative_to(real_out):
            # Earlier results are not photos, unless the folder was named for them: it holds nothing else.
            inside = path / real_out.relative_to(real) if real_out.is_relative_to(real) else path
            found = [file for file in found if not (file.is_relative_to(inside) and is_signed(file))] or found
        if not found:
            raise MMWXSODError(f"{path} holds no images or videos.")
        depth = len(path.parts if len(folders) == 1 else path.parent.parts)  # Several folders keep their names.
        for file in found:
            yield file, "".join(f"{part}/" for part in file.parts[depth:-1])


def _status(path: PathLike) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:
        return None


def _folded(name: str) -> str:
    """Windows and macOS take names that differ in case, or in how accents are spelled, for one."""
    return unicodedata.normalize("NFC", name).casefold()
