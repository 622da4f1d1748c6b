"""A second pass of the network on each object's crop, where it sees the outline larger."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmwxsod.apis.prediction.cutouts.windows import CELLS, Box, box_around, resample, scale_box, within

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction, Predictor

PASSES = 3  # at most, for the largest groups of objects
REACH = 7  # cells: how far a second pass may move the outline
MARGIN = 0.06  # of a group's box, on each side: the network needs some background
LARGEST_CROP = 0.64  # of the photo's area. A larger one would show the network little that is new.
LEAST_KEPT = 0.5  # of an object. A pass that keeps less has lost it.
MOST_ADDED = 0.6  # of a group's surroundings. A pass that adds more has taken the background for the object.

_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * REACH + 1, 2 * REACH + 1))


def closer_maps(
    predictor: "Predictor", prediction: "Prediction", photo: np.ndarray
) -> Iterator[tuple[Box, np.ndarray]]:
    """Boxes in the photo, each with a coarse map of probabilities over it. Each object is in just one of the maps.

    The first pass decides which objects there are, and the second only where their outlines lie.
    """
    size = photo.shape[:2]
    first = cv2.resize(prediction.network_saliency, (CELLS, CELLS))
    found = (first > 0.5).view(np.uint8)
    cores = cv2.erode(found, _DISC).astype(np.float32)
    _, groups, statistics, _ = cv2.connectedComponentsWithStats(cv2.dilate(found, _DISC))
    for label in 1 + np.argsort(-statistics[1:, cv2.CC_STAT_AREA])[:PASSES]:
        group = groups == label  # objects that lie close together, and all within reach of them
        left, top, right, bottom = box = _crop_around(group, size)
        if (right - left) * (bottom - top) <= LARGEST_CROP * size[0] * size[1]:
            second = cv2.resize(predictor(photo[within(box)]).network_saliency, (CELLS, CELLS))
            parts = (first * group, cores * group, group.astype(np.float32))
            yield box, _reconciled(second, *(resample(part, size, box, second.shape) for part in parts))
            first[group] = 0
    yield (0, 0, size[1], size[0]), first


def _crop_around(group: np.ndarray, size: tuple[int, ...]) -> Box:
    """Where the photo allows, no more than twice as long as wide: the network squeezes it into a square."""
    box = box_around(group)
    assert box
    corners = np.reshape(scale_box(box, group.shape, size), (2, 2))
    sides = corners[1] - corners[0]
    half = np.maximum(sides, sides[::-1] / 2) * (0.5 + MARGIN)
    centre = corners.mean(0)
    left, top, right, bottom = np.clip([np.floor(centre - half), np.ceil(centre + half)], 0, size[::-1]).ravel()
    return int(left), int(top), int(right), int(bottom)


def _reconciled(second: np.ndarray, first: np.ndarray, cores: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The second map, held to the objects of the first. `cores` and `reach` are 1 in the least and most they may be."""
    merged = first + (reach - cores) * (second - first)
    before, after = first > 0.5, merged > 0.5
    surroundings = (reach > 0.5) & ~before
    if (after & surroundings).sum() > MOST_ADDED * surroundings.sum():
        return first
    lost = before & (_share_covered(before, second > 0.5) < LEAST_KEPT)
    invented = after & (_share_covered(after, before) == 0)
    return np.where(cv2.dilate((lost | invented).view(np.uint8), _DISC), first, merged)


def _share_covered(objects: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """At each cell of an object, the share of that object that lies under `cover`."""
    labels = cv2.connectedComponents(objects.view(np.uint8))[1]
    return (np.bincount(labels.ravel(), cover.ravel()) / np.bincount(labels.ravel()).clip(1))[labels]
