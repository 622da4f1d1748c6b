"""Reading the files of a folder, a zip or a tar alike. Nothing here writes, so no name in an archive is ever a path."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import FileIO
from pathlib import Path
from typing import IO, NamedTuple

from mmwxsod.errors import MMWXSODError

MAX_FILE_BYTES = 256 * 2**20
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".rar", ".7z")
# zipfile raises RuntimeError for a password, and for a compression that it lacks.
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, KeyError, RuntimeError)


class Member(NamedTuple):
    container: Path  # The archive, or the folder
    parts: tuple[str, ...]  # Its path, which starts with the container's name less any suffix
    open: Callable[[], IO[bytes] | None]

    def read(self) -> bytes:
        """Call this before moving on to the next member."""
        with _reading(self.container):
            file = self.open()
            assert file is not None
            with file:
                data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise MMWXSODError(f"{self.parts[-1]} in {self.container} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return data


def members(source: Path) -> Iterator[Member]:
    """The files in an archive, or in a folder and the archives in it. An archive's symbolic links are not followed."""
    if not source.is_dir():
        yield from _archive_members(source)
        return
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if path.name.lower().endswith(_ARCHIVE_SUFFIXES):
                yield from _archive_members(path)
            else:
                yield Member(source, (source.resolve().name, *path.relative_to(source).parts), partial(FileIO, path))


def _archive_members(path: Path) -> Iterator[Member]:
    def member(name: str, opener: Callable[[], IO[bytes] | None]) -> Member:
        parts = [part for part in name.replace("\\", "/").split("/") if part != "."]
        return Member(path, (path.name.partition(".")[0], *parts), opener)

    with _reading(path):
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                files = (entry for entry in tar if entry.isfile() or entry.islnk())
                yield from (member(entry.name, partial(tar.extractfile, entry)) for entry in files)
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                entries = (entry for entry in archive.infolist() if not entry.is_dir())
                yield from (member(entry.filename, partial(archive.open, entry)) for entry in entries)
        else:
            raise MMWXSODError(
                f"{path} is not a whole zip or tar archive. If it is cut short, download it again; "
                "if it is another kind, such as rar or 7z, unpack it and name the folder."
            )


@contextmanager
def _reading(container: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise MMWXSODError(f"Cannot read {container}: {getattr(error, 'strerror', None) or error}.") from error
