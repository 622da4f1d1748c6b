import math
import statistics

import cv2
import numpy as np
import pytest

from mmwxsod.taxonomy import WEATHERS

EPS = 2.0**-52


def mean(values):
    return math.fsum(values) / len(values)


def covariance(first, second):
    """The sample covariance, exactly 0 where a side is constant."""
    return statistics.covariance(first, second) if len(set(first)) > 1 and len(set(second)) > 1 else 0


def structure(values, truth):
    if not truth.any():
        return 1 - values.mean()
    if truth.all():
        return values.mean()
    score = 0
    for side in (values[truth].tolist(), (1 - values[~truth]).tolist()):
        score += len(side) * 2 * mean(side) / (mean(side) ** 2 + 1 + math.sqrt(covariance(side, side)) + EPS)
    row, column = (round(mean(indices.tolist())) + 1 for indices in truth.nonzero())
    for rows in (slice(row), slice(row, None)):
        for columns in (slice(column), slice(column, None)):
            x, y = values[rows, columns].ravel().tolist(), truth[rows, columns].ravel().astype(float).tolist()
            if x:
                below = (mean(x) ** 2 + mean(y) ** 2) * (covariance(x, x) + covariance(y, y))
                score += len(x) * (4 * mean(x) * mean(y) * covariance(x, y) / (below + EPS) if below else 1)
    return max(0, score / 2 / truth.size)


def at_threshold(binary, truth):
    """Precision, recall, F and E."""
    hits = (binary & truth).sum()
    precision, recall = (hits / binary.sum(), hits / truth.sum()) if hits else (0, 0)
    if not truth.any():
        enhanced = ~binary
    elif truth.all():
        enhanced = binary
    else:
        x, y = binary - binary.mean(), truth - truth.mean()
        enhanced = (2 * x * y / (x * x + y * y + EPS) + 1) ** 2 / 4
    f = 1.3 * precision * recall / (0.3 * precision + recall) if hits else 0
    return precision, recall, f, enhanced.sum() / (truth.size - 1 + EPS)


@pytest.fixture(scope="session")
def oracle():
    """The definitions, on pixels and one threshold at a time."""

    def measure(prediction, mask):
        values, truth = prediction / 255, mask > 128
        if values.max() > values.min():
            values = (values - values.min()) / (values.max() - values.min())
        levels = (values * 255).astype(np.uint8)
        _, _, f_adp, e_adp = at_threshold(values >= min(2 * values.mean(), 1), truth)
        curves = np.array([at_threshold(levels >= threshold, truth) for threshold in range(256)]).T
        return dict(
            mae=np.abs(values - truth).mean(), s=structure(values, truth), f_adp=f_adp, e_adp=e_adp, curves=curves
        )

    return measure


@pytest.fixture(scope="session")
def make_set():
    """`(names, maps, masks)`, in every weather and size. One seed gives the same masks at any noise."""

    def make(count, noise=0.3, seed=0):
        random = np.random.default_rng(seed)
        names, maps, masks = [], [], []
        for index in range(count):
            mask = np.zeros((20, 24), np.uint8)
            cv2.circle(mask, random.integers(7, 14, 2).tolist(), (2, 5, 8)[index // 2 % 3], 255, -1)
            logits = mask / 255 - 0.5 + noise * random.uniform(0.2, 2) * random.standard_normal(mask.shape)
            names.append(f"{index:04}_{WEATHERS[index % 9]}")
            maps.append((255 / (1 + np.exp(-6 * logits))).astype(np.uint8))
            masks.append(mask)
        return names, maps, masks

    return make
