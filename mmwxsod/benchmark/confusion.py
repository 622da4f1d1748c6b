"""How well a classifier names the weather."""

from collections.abc import Iterable, Sequence

import numpy as np


def confusion_matrix(pairs: Iterable[tuple[str | None, str | None]], classes: Sequence[str]) -> np.ndarray:
    """Counts (true, predicted), in the order of `classes`. A pair with any other weather is left out."""
    counts = np.zeros((len(classes), len(classes)), int)
    for true, predicted in pairs:
        if true in classes and predicted in classes:
            counts[classes.index(true), classes.index(predicted)] += 1
    return counts


def accuracies(counts: np.ndarray, classes: Sequence[str]) -> tuple[float, dict[str, float]]:
    """The share that is named rightly: of all images, and of each weather that occurs."""
    each = {classes[i]: float(counts[i, i] / counts[i].sum()) for i in np.flatnonzero(counts.any(1)).tolist()}
    return float(counts.trace() / counts.sum()), each
