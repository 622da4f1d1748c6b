"""A score averaged over training runs, with its standard deviation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class Mean(float):
    """A number that tables print as `mean ± deviation`. The deviation is the sample's, with n - 1."""

    deviation: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        mean = cls(np.mean(values))
        mean.deviation = float(np.std(values, ddof=1))
        return mean


def mean_scores(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Average the runs' scores, which may be nested by group. Counts, and the scores of a single run, stay plain."""

    def mean(key: str) -> Any:
        values = [run[key] for run in runs]
        if isinstance(values[0], Mapping):
            return mean_scores(values)
        return values[0] if key == "n" or len(values) == 1 else Mean.of(values)

    return {key: mean(key) for key in runs[0] if all(key in run for run in runs)}
