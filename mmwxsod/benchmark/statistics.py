"""Bootstrap confidence intervals, and the paired test between two methods."""

import random
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmwxsod.benchmark.summary import TERMS, scores_of

RESAMPLES = 2000
MIN_SCENES = 10  # Fewer say too little about their spread for an interval to be honest.

Replicates = dict[str, np.ndarray]  # Each score (RESAMPLES,), over resampled sets.


class Interval(NamedTuple):
    low: float
    high: float


class Difference(NamedTuple):
    """One method's score less another's, its 95% interval, and the two-sided p-value of no difference."""

    difference: float
    low: float
    high: float
    p: float


class Bootstrap:
    """Resamples a set by scene, since one scene in several weathers is not several independent images.

    A maximum over thresholds has to be found again in each resample, which takes every image's curves. To bound that
    memory, scenes past the number of `bins` share one, and bins are resampled: independent sums, with the same total.
    """

    def __init__(self, bins: int) -> None:
        self._sums = np.zeros((bins, TERMS), np.float32)
        self._bin_of: dict[str, int] = {}
        self._random = random.Random(0)

    def add(self, terms: np.ndarray, scene: str) -> None:
        if scene not in self._bin_of:
            count, bins = len(self._bin_of), len(self._sums)
            # At random: taken in turn, the bins would even out any cycle in the files' order and hide its spread.
            self._bin_of[scene] = count if count < bins else self._random.randrange(bins)
        self._sums[self._bin_of[scene]] += terms

    def replicates(self) -> Replicates:
        """Empty for too few scenes. The draws depend only on their number, so two methods get the same ones."""
        sums = self._sums[: len(self._bin_of)]
        if len(sums) < MIN_SCENES:
            return {}
        # One product: on a busy machine, each call waits for BLAS's threads to be scheduled.
        resampled = _draws(len(sums)).astype(np.float32) @ sums
        parts = [scores_of(part) for part in np.split(resampled, 20)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def interval(replicates: np.ndarray) -> Interval:
    """The central 95%."""
    return Interval(*np.percentile(replicates, (2.5, 97.5)).tolist())


def paired_test(difference: float, replicates: np.ndarray, others: np.ndarray) -> Difference:
    """Test the observed `difference` between two methods, whose replicates come from the same draws."""
    gaps = replicates - others
    tail = min(int((gaps <= 0).sum()), int((gaps >= 0).sum()))
    return Difference(difference, *interval(gaps), p=min(1.0, 2 * (tail + 1) / (len(gaps) + 1)))


@lru_cache(maxsize=16)
def _draws(bins: int) -> np.ndarray:
    """(RESAMPLES, bins): how often each resample draws each bin."""
    picks = np.random.default_rng(0).integers(bins, size=(RESAMPLES, bins), dtype=np.uint16)
    return np.array([np.bincount(row, minlength=bins).astype(np.uint8) for row in picks])
