"""`predictions.jsonl`: a line for each finished result. Runs and ranks that share an output folder share it."""

import codecs
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import atomic_path

FORMAT_VERSION = 1
_START = b'{"version": '

Record = dict[str, Any]


class Entry(NamedTuple):
    """A stored record, with the fields that planning needs."""

    input: str
    output: str | None  # None if there was nothing to draw
    digest: str | None
    line: bytes


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "predictions.jsonl"
        self.lock = FileLock(folder / ".predictions.lock")  # Appending alone is not atomic on NFS.
        self._lines: list[str] = []
        self._flushed = time.monotonic()

    def read(self) -> list[Entry]:
        """The records, also as an editor saves them. Only a line that a kill cut short is left out."""
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []  # at LF, CRLF or CR
        stripped = (line.removeprefix(codecs.BOM_UTF8).strip(b"\0\t ,") for line in lines)
        return [entry for number, line in enumerate(stripped, 1) if line and (entry := self._parse(line, number))]

    def rewrite(self, entries: Iterable[Entry]) -> None:
        """Hold `lock` from reading to rewriting."""
        with atomic_path(self.path) as partial, partial.open("wb") as file:
            file.writelines(entry.line + b"\n" for entry in entries)

    def add(self, record: Record) -> None:
        """Call it once the result is on disk. A kill loses a second's records, and resuming redoes those."""
        self._lines.append(json.dumps({"version": FORMAT_VERSION, **record}, ensure_ascii=False) + "\n")
        if time.monotonic() > self._flushed + 1:
            self.flush()

    def flush(self) -> None:
        # A byte of a file name that is not UTF-8 becomes JSON's escape for its surrogate.
        data = "".join(self._lines).encode("utf-8", "backslashreplace")
        self._lines, self._flushed = [], time.monotonic()
        with self.lock, self.path.open("a+b", buffering=0) as file:
            end, written = file.seek(0, os.SEEK_END), 0
            file.seek(max(end - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # Another rank was killed in mid-line.
                data = b"\n" + data
            try:
                while written < len(data):
                    written += file.write(data[written:])
            except OSError as error:
                file.truncate(end + data.rfind(b"\n", 0, written) + 1)
                raise MMWXSODError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _parse(self, line: bytes, number: int) -> Entry | None:
        try:
            record = json.loads(line.decode())
        except ValueError as error:
            is_one_of_ours = _START.startswith(line[: len(_START)]) and _START not in line[1:]
            if is_one_of_ours and line.count(b"{") > line.count(b"}"):
                return None
            raise MMWXSODError(
                f"Line {number} of {self.path} is not JSON in UTF-8 ({getattr(error, 'msg', error)}). "
                "Mend the line, or write elsewhere."
            ) from error
        match record:
            case {"version": version} if version != FORMAT_VERSION:
                raise MMWXSODError(f"{self.path} has format version {version}. Upgrade mmwxsod to add to it.")
            case {"version": _, "input": str(source), "output": str() | None as output}:
                return Entry(source, output, record.get("digest"), line)
        raise MMWXSODError(f"Line {number} of {self.path} is not a prediction. Move the file, or write elsewhere.")
