"""`predictions.jsonl`: a line for each finished result. Runs and ranks that share an output folder share it."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import atomic_path, remove_partials

FORMAT_VERSION = 1
_START = b'{"version": '

Record = dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "predictions.jsonl"
        self._lock = FileLock(folder / ".predictions.lock")  # Appending alone is not atomic on NFS.
        self._lines: list[str] = []
        self._flushed = time.monotonic()

    @contextmanager
    def writing(self, subfolders: Iterable[str]) -> Iterator[None]:
        """Announce this run to others. If it is alone, first delete what killed ones left in `subfolders`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        mine = self.folder / f".running-{uuid.uuid4().hex}"
        with self._lock:
            if all([_remove_if_dead(other) for other in self.folder.glob(".running-*")]):  # noqa: C419
                for subfolder in {"", *subfolders}:
                    remove_partials(self.folder / subfolder)
            (running := FileLock(mine)).acquire()
        try:
            yield
        finally:
            running.release()
            mine.unlink(missing_ok=True)
            self.flush()

    def keep_only(self, is_kept: Callable[[Record], bool]) -> None:
        """Drop the other records, and any line that a kill cut short."""
        with self._lock:
            if not self.path.exists():
                return
            with self.path.open("rb") as old, atomic_path(self.path) as partial, partial.open("wb") as new:
                for number, line in enumerate(old, 1):
                    if (record := self._parse(line, number)) and is_kept(record):
                        new.write(line.rstrip() + b"\n")
                old.close()  # Windows replaces no open file.

    def add(self, record: Record) -> None:
        """Call it once the result is on disk. A kill loses a second's records, and resuming redoes those."""
        self._lines.append(json.dumps({"version": FORMAT_VERSION, **record}, ensure_ascii=False) + "\n")
        if time.monotonic() > self._flushed + 1:
            self.flush()

    def flush(self) -> None:
        # A byte of a file name that is not UTF-8 becomes JSON's escape for its surrogate.
        data = "".join(self._lines).encode("utf-8", "backslashreplace")
        self._lines, self._flushed = [], time.monotonic()
        with self._lock, self.path.open("ab", buffering=0) as file:
            end, written = file.tell(), 0
            try:
                while written < len(data):
                    written += file.write(data[written:])
            except OSError as error:
                file.truncate(end + data.rfind(b"\n", 0, written) + 1)
                raise MMWXSODError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _parse(self, line: bytes, number: int) -> Record | None:
        try:
            record = json.loads(line)
        except ValueError:
            if _START.startswith(line.strip(b"\0\r\n")[: len(_START)]):
                return None
            record = None
        if not isinstance(record, dict) or not {"version", "input", "output"} <= record.keys():
            raise MMWXSODError(f"Line {number} of {self.path} is not a prediction. Move the file, or write elsewhere.")
        if record["version"] != FORMAT_VERSION:
            raise MMWXSODError(f"{self.path} has format version {record['version']}. Upgrade mmwxsod to add to it.")
        return record


def _remove_if_dead(announcement: Path) -> bool:
    """The system lets go of a killed run's lock."""
    try:
        with FileLock(announcement, timeout=0):
            pass
    except Timeout:
        return False
    announcement.unlink(missing_ok=True)
    return True
