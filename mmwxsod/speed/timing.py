"""Timing two things fairly: in turn, in one run."""

import ctypes
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mmwxsod.utils.files import PathLike


@dataclass
class Row:
    """`ours` and `baseline` are rates: higher is better."""

    task: str
    unit: str
    ours: float
    baseline: float | None
    baseline_name: str
    peak_mib: float | None = None


def alternate(*functions: Callable[[], object], repeats: int) -> list[float]:
    """The median seconds of each function, with the GPU's queue drained before and after."""
    seconds: list[list[float]] = [[] for _ in functions]
    for _ in range(repeats):
        for function, taken in zip(functions, seconds, strict=True):
            start = now()
            function()
            taken.append(now() - start)
    return [statistics.median(taken) for taken in seconds]


def run_python(*arguments: PathLike) -> None:
    """A fresh interpreter, so that start-up is timed too."""
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def now() -> float:
    torch = sys.modules.get("torch")  # Scoring is timed without it.
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_mib(function: Callable[[], object]) -> float | None:
    """Call `function`, and return the most memory that it added: the GPU's if one is in use, else Linux's count."""
    import torch

    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return (torch.cuda.max_memory_allocated() - before) / 2**20
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # Memory that was freed and kept would be reused unseen.
        Path("/proc/self/clear_refs").write_text("5")  # Restarts the peak from the present size.
    start = process_peak_mib()
    function()
    end = process_peak_mib()
    return None if start is None or end is None else end - start


def process_peak_mib() -> float | None:
    """Linux only. getrusage would report the parent's peak, which a new process inherits."""
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) / 1024 if peak else None
