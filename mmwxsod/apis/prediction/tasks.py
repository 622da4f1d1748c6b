"""Which files a job reads, and what each result is called. Every rank comes to the same plan, whenever it starts."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import SUFFIXES, UNREADABLE_SUFFIXES
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import list_images
from mmwxsod.utils.signature import is_signed

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".flv"}
    | {".mpg", ".mpeg", ".m2v", ".vob", ".mod", ".tod", ".ts", ".mts", ".m2ts", ".m2t", ".wtv", ".ogv", ".mxf", ".dv"}
    | {".rm", ".rmvb", ".h264", ".264", ".h265", ".265", ".hevc"}
)


class Source(NamedTuple):
    path: str  # absolute
    name: str  # where it would be inside the output folder, with forward slashes
    suffix: str  # in lower case
    stamp: tuple[int, int] | None  # its size and time of change
    identity: tuple[int, int] | None  # its device and inode


class Task(NamedTuple):
    source: str  # absolute
    output: str  # relative to the output folder, with forward slashes
    stamp: tuple[int, int] | None  # the source's size and time of change
    renamed: bool  # whether `<stem>.png` was taken

    @property
    def is_video(self) -> bool:
        return not self.output.endswith(".png")


def find_sources(inputs: Iterable[PathLike], out: Path) -> list[Source]:
    """The files that are named, and the media files in the folders that are named, each once."""
    sources: dict[str, Source] = {}
    for file, folder in _files([Path(os.path.abspath(path)) for path in inputs], out):  # noqa: PTH100
        status = _status(path := str(file))
        stamp = status and (status.st_size, status.st_mtime_ns)
        sources.setdefault(path, Source(path, folder + file.name, file.suffix.lower(), stamp, _identity(status)))
    return list(sources.values())


def plan(sources: list[Source], out: Path, owners: Mapping[str, str], video_suffix: str) -> list[Task]:
    """Name the results. `owners` has the input of each name that `out` has given out, and each input keeps its own.

    A new result is `<stem>.png`. If two want that name, or it is taken, `<name>.png`, then `<name>-2.png` and so on.
    """
    inputs = {source.identity for source in sources}
    owned = _owned_names(sources, owners)
    taken = {_folded(name) for name in owners}

    def is_own(name: str) -> bool:
        """Unless a file of the user's has taken its place, or it is now an input."""
        status = _status(f"{out}/{name}")
        return not status or (_identity(status) not in inputs and is_signed(f"{out}/{name}"))

    def is_free(name: str) -> bool:
        return _folded(name) not in taken and not os.path.lexists(f"{out}/{name}")

    suffixes = [video_suffix if source.suffix in VIDEO_SUFFIXES else ".png" for source in sources]
    short = [source.name[: len(source.name) - len(source.suffix)] for source in sources]
    wishes = Counter(_folded(stem + suffix) for stem, suffix in zip(short, suffixes, strict=True))
    tried: Counter[str] = Counter()  # longer names, so that a thousand files of one name do not each start at 1
    tasks = []
    for source, stem, suffix in zip(sources, short, suffixes, strict=True):
        preferred = stem + suffix
        mine = (name for name in owned.get(source.path, ()) if name == preferred or _is_longer(name, source, suffix))
        name = next(filter(is_own, mine), None)
        if not name and wishes[_folded(preferred)] == 1 and is_free(preferred):
            name = preferred
        while not name:
            number = tried[source.name] = tried[source.name] + 1
            longer = f"{source.name}-{number}{suffix}" if number > 1 else source.name + suffix
            name = longer if _folded(longer) not in wishes and is_free(longer) else None
        taken.add(_folded(name))
        tasks.append(Task(source.path, name, source.stamp, name != preferred))
    return tasks


def _owned_names(sources: list[Source], owners: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that each source has been given, also when it was reached through a link or another mount."""
    paths = {source.path for source in sources}
    by_identity = {source.identity: source.path for source in sources if source.identity}
    owned = defaultdict(list)
    for name, owner in owners.items():
        if path := owner if owner in paths else by_identity.get(_identity(_status(owner))):  # type: ignore[arg-type]
            owned[path].append(name)
    return owned


def _is_longer(name: str, source: Source, suffix: str) -> bool:
    return name.startswith(source.name) and bool(re.fullmatch(rf"(-\d+)?\{suffix}", name[len(source.name) :]))


def _files(inputs: list[Path], out: Path) -> Iterator[tuple[Path, str]]:
    """Each file, with the folder of its result: empty, or ending in a slash."""
    folders = {path for path in inputs if path.is_dir()}
    for path in inputs:
        if path not in folders:
            if not os.path.lexists(path):
                raise MMWXSODError(f"{path} does not exist.")
            yield path, ""
            continue
        found = list_images(path, nested=True, suffixes=SUFFIXES | VIDEO_SUFFIXES | UNREADABLE_SUFFIXES)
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


def _identity(status: os.stat_result | None) -> tuple[int, int] | None:
    return status and (status.st_dev, status.st_ino)


def _folded(name: str) -> str:
    """Windows and macOS take names that differ in case, or in how accents are spelled, for one."""
    return unicodedata.normalize("NFC", name).casefold()
