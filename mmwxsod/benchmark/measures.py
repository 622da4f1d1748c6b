"""MAE, S, F and E of one map, as PySODMetrics 1.6.2 defines them.

They all follow from one table, the pixel counts by quadrant, mask value and grey level, so the image is read once.
Pixels that have no label are left out of it.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import IGNORE_INDEX, labels_of

CURVES = ("precision", "recall", "f", "e")
BETA_SQUARED = 0.3
EPS = math.ulp(1.0)  # MATLAB's eps, which the definitions add to their denominators.

_GREYS = np.arange(256)
_POWERS = _GREYS[:, None] ** np.arange(3)  # (256, 3): counts @ _POWERS are the exact sums of 1, grey and grey^2.
_TILE = 4096  # calcHist returns float32, which counts exactly up to 4096^2.


@dataclass(frozen=True, eq=False)
class Measures:
    """The measures of one image."""

    mae: float
    s: float
    f_adp: float
    e_adp: float
    curves: np.ndarray  # (4, 256): CURVES by ascending threshold.
    object_fraction: float
    wf: float | None = None


def measure(prediction: np.ndarray, mask: np.ndarray, weighted_f: bool = False) -> Measures:
    """Measure a map against a mask, both uint8 (H, W). `labels_of` says what the mask's values mean."""
    if prediction.shape != mask.shape or mask.ndim != 2 or not mask.size or not prediction.dtype == mask.dtype == "u1":
        raise MMWXSODError(
            f"A map and its mask must be uint8 (H, W) of one size, not {prediction.dtype} {prediction.shape} "
            f"and {mask.dtype} {mask.shape}."
        )
    return measure_labels(prediction, labels_of(mask), weighted_f)


def measure_labels(prediction: np.ndarray, labels: np.ndarray, weighted_f: bool = False) -> Measures:
    """As `measure`, against labels of 0, 1 and IGNORE_INDEX. At least one pixel must have a label."""
    quadrants = _count_quadrants(prediction, labels)  # (4, 2, 256)
    counts = quadrants.sum(axis=0)  # (2, 256): background, foreground.
    pixels, area = int(counts.sum()), int(counts[1].sum())

    histogram = counts[0] + counts[1]
    greys = histogram.nonzero()[0]
    low, high = int(greys[0]), int(greys[-1])
    if low == high:  # A constant map is not stretched.
        low, high = 0, 255
    # In this order of operations only: any other rounds some greys to another level.
    stretched = (_GREYS / 255 - low / 255) / (high / 255 - low / 255)
    values = stretched[greys]

    adaptive = 2 * float(histogram @ stretched) / pixels
    if np.abs(values - adaptive).min() < 1e-12 and adaptive > 0:  # A tie is settled by how the pixels' sum rounds.
        adaptive = 2 * float(stretched[prediction[labels != IGNORE_INDEX]].mean())
    # The darkest grey that passes each of the 256 thresholds, and then the adaptive one.
    first = np.empty(257, np.intp)
    first[:256] = np.trunc(stretched * 255).searchsorted(_GREYS)
    first[256] = stretched.searchsorted(min(adaptive, 1))
    passing = counts[:, ::-1].cumsum(axis=1, dtype=np.float64)[:, ::-1].take(first, axis=1)
    curves = _curves(passing, area, pixels)

    wf = None
    if weighted_f:
        wf = _weighted_f(stretched[prediction], labels) if area else 0.0
    return Measures(
        mae=float(counts[0] @ stretched + counts[1] @ (1 - stretched)) / pixels,
        s=_structure((quadrants @ _POWERS).tolist(), low, high - low),
        f_adp=float(curves[2, 256]),
        e_adp=float(curves[3, 256]),
        curves=curves[:, :256],
        object_fraction=area / pixels,
        wf=wf,
    )


def f_measure(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """F with beta^2 = 0.3; 0 where both are."""
    return (1 + BETA_SQUARED) * precision * recall / np.maximum(BETA_SQUARED * precision + recall, 1e-30)


def _count_quadrants(prediction: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(4, 2, 256) counts by quadrant, mask value and grey. The quadrants meet just past the object's centroid."""
    height, width = labels.shape
    foreground = (labels == 1).view(np.uint8)
    profiles = (cv2.reduce(foreground, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() for axis in (1, 0))
    y, x = (round(int(areas @ np.arange(len(areas))) / max(int(areas.sum()), 1)) + 1 for areas in profiles)
    counts = np.zeros((4, 2, 256), np.int64)
    for table, (top, bottom, left, right) in zip(
        counts, ((0, y, 0, x), (0, y, x, width), (y, height, 0, x), (y, height, x, width)), strict=True
    ):
        for row in range(top, bottom, _TILE):
            for column in range(left, right, _TILE):
                tile = np.s_[row : min(row + _TILE, bottom), column : min(column + _TILE, right)]
                images = [labels[tile], prediction[tile]]  # IGNORE_INDEX is beyond the range that is counted.
                table += cv2.calcHist(images, [0, 1], None, [2, 256], [0, 2, 0, 256]).astype(np.int64)
    return counts


def _curves(passing: np.ndarray, area: int, pixels: int) -> np.ndarray:
    """CURVES (4, T), from the background and foreground pixels (2, T) that pass each threshold."""
    false, true = passing
    positive = false + true
    curves = np.empty((4, len(positive)))
    curves[0] = true / np.maximum(positive, 1)
    curves[1] = true / max(area, 1)
    curves[2] = f_measure(curves[0], curves[1])
    if area in (0, pixels):
        enhanced = positive if area else pixels - positive
    else:
        # A binary map and a mask make four kinds of pixel, (map 1 or 0, mask 0 or 1), each with one alignment.
        kinds = np.array([passing, np.array([[pixels - area], [area]]) - passing])  # (2, 2, T)
        ours = np.array([[[1.0]], [[0.0]]]) - positive / pixels  # (2, 1, T), less its mean.
        theirs = np.array([[-area / pixels], [1 - area / pixels]])  # (2, 1)
        alignment = ours * (2 * theirs) / (ours * ours + (theirs * theirs + EPS))
        enhanced = (np.square(alignment + 1) * kinds).sum(axis=(0, 1)) / 4
    curves[3] = enhanced / (pixels - 1 + EPS)
    return curves


def _structure(sums: list[list[list[int]]], low: int, span: int) -> float:
    """S, from the sums of 1, grey and grey^2 by quadrant and mask value. Integers keep a zero variance exactly zero."""

    def mean_and_variance(n: int, total: int, squares: int) -> tuple[float, float]:
        return (total - n * low) / (n * span), (n * squares - total**2) / (n * max(n - 1, 1) * span**2)

    background, foreground = ([sum(column) for column in zip(*side, strict=True)] for side in zip(*sums, strict=True))
    if not foreground[0]:
        return 1 - mean_and_variance(*background)[0]
    if not background[0]:
        return mean_and_variance(*foreground)[0]

    objects = 0.0
    for side in (background, foreground):
        mean, variance = mean_and_variance(*side)
        mean = mean if side is foreground else 1 - mean
        objects += side[0] * 2 * mean / (mean**2 + 1 + math.sqrt(variance) + EPS)

    regions = 0.0
    for (outside, outside_total, outside_squares), (inside, inside_total, inside_squares) in sums:
        if not (n := outside + inside):  # The centroid is on the last row or column.
            continue
        total = outside_total + inside_total
        x, variance_x = mean_and_variance(n, total, outside_squares + inside_squares)
        pairs = n * max(n - 1, 1)
        y, variance_y = inside / n, inside * outside / pairs
        covariance = (n * inside_total - total * inside) / (pairs * span)
        denominator = (x**2 + y**2) * (variance_x + variance_y)
        regions += n * (4 * x * y * covariance / (denominator + EPS) if denominator else 1)
    return max(0.0, (objects + regions) / 2 / (background[0] + foreground[0]))


def _weighted_f(stretched: np.ndarray, labels: np.ndarray) -> float:
    """Margolin's weighted F, with beta = 1, of a map in 0..1 against a mask that is not empty."""
    # Slow to import. OpenCV's transform would break ties between equally near pixels another way.
    from scipy.ndimage import distance_transform_edt

    background, foreground = labels == 0, labels == 1
    distance, nearest = distance_transform_edt(~foreground, return_indices=True)
    error = np.abs(stretched - foreground)
    # The blur is read only inside the object, so it needs only the object's box and the kernel's reach.
    left, top, width, height = cv2.boundingRect(foreground.view(np.uint8))
    box = np.s_[max(top - 3, 0) : top + height + 3, max(left - 3, 0) : left + width + 3]
    kernel = cv2.getGaussianKernel(7, 5)
    blurred = cv2.sepFilter2D(
        error[nearest[0][box], nearest[1][box]], -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT
    )
    missed = np.minimum(blurred, error[box])[foreground[box]]
    false = (error[background] * (2 - np.exp2(distance[background] / -5))).sum()
    true = missed.size - missed.sum()
    recall, precision = true / missed.size, true / (true + false + EPS)
    return float(2 * recall * precision / (recall + precision + EPS))
