"""Keeping two runs out of one folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mmwxsod.errors import MMWXSODError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and hold it. The system lets go of a killed run's lock."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise MMWXSODError(f"Another run is writing to {folder}.") from error
