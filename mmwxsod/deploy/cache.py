"""Compiled models on disk, so that each is converted once.

A file is the SHA-256 of the rest, a line of JSON with the weather classes, and what OpenVINO exported. It is written
atomically and named after all that decides it, so processes need no lock.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import platformdirs

from mmwxsod.deploy.openvino_runtime import Compiled, openvino, processor, settings
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, atomic_path
from mmwxsod.utils.stack import PROVIDERS

VARIABLE = "MMWXSOD_CACHE"
MAX_BYTES = 4 * 2**30  # Past this, the models that were used longest ago go.
_SUFFIX = ".openvino"
_LIBRARIES = ["torch", "timm", *sorted(name for names, fork in PROVIDERS.values() for name in (*names, fork))]


class CacheEntry:
    """The place of one model file, for this CPU and these libraries. `backbones` is where its frozen weights are."""

    def __init__(self, model: Path, precision: str, backbones: PathLike | None = None) -> None:
        self.settings = settings(precision)
        package = Path(__file__).parents[1]  # Its code counts, since people edit networks in a checkout.
        code = [path for part in ("models", "deploy", "checkpoint") for path in sorted((package / part).rglob("*.py"))]
        frozen = sorted(filter(Path.is_file, [Path(backbones), *Path(backbones).glob("*")])) if backbones else []
        causes = (
            _digest([model, package / "structures.py", *code]),
            [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in frozen],
            [(name, found.version) for name in _LIBRARIES for found in distributions(name=name)],
            (openvino.get_version(), processor(), self.settings["INFERENCE_PRECISION_HINT"]),
        )
        folder = Path(os.environ.get(VARIABLE) or platformdirs.user_cache_dir("mmwxsod"))
        self.path = folder / f"{hashlib.sha256(ascii(causes).encode()).hexdigest()[:32]}{_SUFFIX}"

    def load(self) -> Compiled | None:
        """None if it is missing or damaged."""
        with suppress(OSError), self.path.open("rb") as file:
            digest, header = file.read(32), file.readline()
            exported = openvino.Tensor(openvino.Type.u8, [os.fstat(file.fileno()).st_size - file.tell()])
            file.readinto(exported.data)
            if _checksum(header, exported.data) == digest:  # OpenVINO would take damaged weights as they are.
                with suppress(OSError):
                    os.utime(self.path)
                return Compiled(exported, self.settings, tuple(json.loads(header)))
        return None

    def store(self, compiled: Compiled) -> None:
        """A cache that cannot be written only costs time."""
        header, exported = json.dumps(compiled.weathers).encode() + b"\n", compiled.exported.data
        try:
            with atomic_path(self.path) as partial, partial.open("wb") as file:
                file.writelines([_checksum(header, exported), header, exported])
        except (MMWXSODError, OSError):
            text = "%s cannot be written, so the next run converts again. Set %s to another folder."
            logging.getLogger("mmwxsod").warning(text, self.path.parent, VARIABLE)
        with suppress(OSError):  # Another process may be pruning too.
            _prune(self.path.parent)


def _checksum(header: bytes, exported: np.ndarray) -> bytes:
    digest = hashlib.sha256(header)
    digest.update(exported.data)
    return digest.digest()


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def _prune(folder: Path) -> None:
    """What a killed process left half written has the suffix too, and goes in its turn."""
    kept = 0
    for path in sorted(folder.glob(f"*{_SUFFIX}"), key=lambda path: -path.stat().st_mtime):
        if (kept := kept + path.stat().st_size) > MAX_BYTES:
            path.unlink()
