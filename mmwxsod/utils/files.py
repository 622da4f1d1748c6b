"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmwxsod.errors import MMWXSODError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with its suffix; it becomes `path` if the block ends without an error."""
    path = Path(path)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise MMWXSODError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if partial.exists():
            partial.unlink()


def write_bytes(path: PathLike, data: bytes | memoryview) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(data)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))  # File names need not be valid Unicode.


def remove_partials(folder: PathLike) -> None:
    """Delete what a killed process left in `folder`. Call it only while nothing else writes there."""
    for partial in Path(folder).glob(".partial-*"):
        partial.unlink()


def refuse_overwrite(output: PathLike, *inputs: PathLike) -> None:
    """Stop if `output` is one of the inputs, under any name."""
    if Path(output).exists() and any(Path(source).exists() and Path(output).samefile(source) for source in inputs):
        raise MMWXSODError(f"{output} is also an input, and inputs are never overwritten. Choose another output.")
