"""Timing two things fairly: in turn, in one run."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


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


def now() -> float:
    torch = sys.modules.get("torch")  # Scoring is timed without it.
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
