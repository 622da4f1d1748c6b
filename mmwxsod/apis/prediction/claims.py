"""Which input each name in an output folder belongs to, and which jobs are writing there now.

A run claims its names before it writes. So they are known to a run beside it, and after a kill, which records are not.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from mmwxsod.apis.prediction.journal import Entry
from mmwxsod.apis.prediction.tasks import Task
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import remove_partials, write_text

_RUNNING = ".running-"  # then the job and the rank: a file that is locked while that rank runs


class Claims:
    """Those of `folder` at this moment. To add to them, hold the journal's lock from making this until `claim` has."""

    def __init__(self, folder: Path, entries: Iterable[Entry]) -> None:
        self._folder, self._path = folder, folder / ".predictions.names"
        self._running = {path.name for path in folder.glob(f"{_RUNNING}*") if _is_held(path)}
        self._jobs = {name.split("-")[1] for name in self._running}
        recorded = {entry.output: entry.input for entry in entries if entry.output}
        # The input and the job of each name. A claim lapses if its job has ended and left neither record nor file.
        self._claims = {
            name: (source, job)
            for name, (source, job) in self._read().items()
            if job in self._jobs or name in recorded or os.path.lexists(f"{folder}/{name}")
        }
        self.owners = recorded | {name: source for name, (source, _) in self._claims.items()}

    @contextmanager
    def claim(self, tasks: list[Task], job: str, rank: int, lock: BaseFileLock) -> Iterator[None]:
        """Hold the names of a whole job, which only its other ranks may share. `lock` is the journal's."""
        mine = self._folder / f"{_RUNNING}{job}-{rank}"
        rivals = self._jobs - {job}
        theirs = {name for name, (_, claimant) in self._claims.items() if claimant in rivals}
        if mine.name in self._running or any(task.output in theirs for task in tasks):
            raise MMWXSODError(f"Another run is writing the same results in {self._folder}. Wait, or write elsewhere.")
        if not self._running:  # What killed runs left
            for subfolder in {"", *(task.output.rpartition("/")[0] for task in tasks)}:
                remove_partials(self._folder / subfolder)
            for announcement in self._folder.glob(f"{_RUNNING}*"):
                announcement.unlink()
        write_text(self._path, json.dumps(self._claims | {task.output: (task.source, job) for task in tasks}))
        (running := FileLock(mine)).acquire()
        try:
            yield
        finally:
            with lock:
                running.release()
                mine.unlink(missing_ok=True)

    def _read(self) -> dict[str, list[str]]:
        try:
            return json.loads(self._path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise MMWXSODError(f"{self._path} is damaged. Delete it: the records tell whose each result is.") from error


def _is_held(announcement: Path) -> bool:
    """The system lets go of a killed run's lock."""
    try:
        with FileLock(announcement, timeout=0):
            return False
    except Timeout:
        return True
