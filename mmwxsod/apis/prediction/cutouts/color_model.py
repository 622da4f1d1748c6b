"""Telling an object from its background by the colours of each, place by place."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import cv2
import numpy as np

WINDOW = 4.0  # cells: the sigma of the neighbourhood whose colours count
SURE = 0.75  # A cell's colour counts for a side once that side is this probable.
NOISE = 12.0  # the variance, in squared levels, that any colour has
FEW = 0.001  # A side that fills no more of the window is not known.


class ColorModel(NamedTuple):
    """Fisher's linear discriminant between the two sides, around each place of a coarse grid (h, w)."""

    line: (
        np.ndarray
    )  # (h, w, 4): for (R, G, B, 1). It gives -0.5 for the background's mean colour, 0.5 for the object's.
    separation: np.ndarray  # (h, w): the squared distance between those, in standard deviations
    gap: np.ndarray  # (h, w, 3): the object's mean colour less the background's


def fit_colors(pixels: np.ndarray, probability: np.ndarray) -> ColorModel:
    """From float32 RGB (H, W, 3) and the probability (H, W) of the object. The model's grid is half as fine."""
    half = (-(-pixels.shape[1] // 2), -(-pixels.shape[0] // 2))

    def around(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(cv2.resize(values, half), (0, 0), WINDOW / 2)

    channels = [channel - np.float32(128) for channel in cv2.split(pixels)]  # Centred, their squares round less.
    weights = [((side - SURE) / (1 - SURE)).clip(0, 1) for side in (probability, 1 - probability)]
    counts = [around(weight) + 1e-6 for weight in weights]
    front, back = (
        np.array([around(channel * weight) for channel in channels]) / count
        for weight, count in zip(weights, counts, strict=True)
    )
    either = weights[0] + weights[1]
    covariance = np.empty((3, 3, *half[::-1]), np.float32)  # within a side, pooled over both
    for i, j in combinations_with_replacement(range(3), 2):
        scatter = around(channels[i] * channels[j] * either)
        scatter -= counts[0] * front[i] * front[j] + counts[1] * back[i] * back[j]
        covariance[i, j] = covariance[j, i] = scatter / (counts[0] + counts[1])
    covariance[range(3), range(3)] += NOISE

    gap = front - back
    direction = _solve(covariance, gap)
    separation = (direction * gap).sum(0) + 1e-3
    direction /= separation
    offset = -(direction * ((front + back) / 2 + 128)).sum(0)
    known = 1 - FEW / (np.minimum(*counts) + FEW)
    return ColorModel(cv2.merge([*direction, offset]), separation * known, cv2.merge(list(gap * known)))


def place_on_line(line: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Where each colour (H, W, 3) lies on its `line` (H, W, 4)."""
    terms = cv2.split(line)
    return sum((term * channel for term, channel in zip(terms, cv2.split(pixels), strict=False)), terms[3])


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Symmetric (3, 3, ...) systems by Cramer's rule. NumPy's solver is slow for many small ones."""
    (a, b, c), (_, d, e), (_, _, f) = matrix
    xx, xy, xz, yy, yz, zz = d * f - e * e, c * e - b * f, b * e - c * d, a * f - c * c, b * c - a * e, a * d - b * b
    x, y, z = vector
    return np.array([xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z]) / (
        a * xx + b * xy + c * xz
    )
