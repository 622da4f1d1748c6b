"""From a coarse map of probabilities to an alpha matte at the photo's own size.

The map says roughly where the outline is. Near it, a pixel's alpha is how far its colour lies from the background's
toward the object's, which is crisp at a sharp edge and soft in hair. Where the two have the same colours, the map
decides. All is fitted on a coarse grid, and only the tiles that the outline crosses are computed in full.
"""

import math
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from mmwxsod.apis.prediction.cutouts.color_model import ColorModel, fit_colors, place_on_line
from mmwxsod.apis.prediction.cutouts.windows import CELLS, Box, box_around, resample, scale_box, within
from mmwxsod.images import to_levels

SURROUNDINGS = 14  # cells of background around the objects, to learn its colours from
TILE = 128  # pixels

# These, and the numbers in `_fit`, were chosen on the composites of `tools/measure_cutouts.py --tuning` and on fur.
FARTHEST = 0.65  # A colour counts for no more than this, however far out on the model's line it lies.
DOUBTFUL_HOLE = 0.3  # A hole in an object whose mean probability is above this is taken for a window or a reflection.


class _Rule(NamedTuple):
    """A pixel's alpha is `base + trust * (its colour's place on the model's line)`. All are coarse maps."""

    base: np.ndarray
    trust: np.ndarray
    model: ColorModel


class Matte:
    """The objects of an RGB photo: their uint8 `alpha` (H, W), and `colours` (H, W, 3) with no background in them."""

    def __init__(self, photo: np.ndarray) -> None:
        self._photo = photo
        self.colours, self.alpha = photo.copy(), np.zeros(photo.shape[:2], np.uint8)

    def add(self, box: Box, saliency: np.ndarray) -> None:
        """Add the objects of a map of probabilities, of any size, that covers a box of the photo."""
        photo, colours, alpha = (array[within(box)] for array in (self._photo, self.colours, self.alpha))
        size = alpha.shape
        cell = max(math.sqrt(alpha.size) / CELLS, max(size) / (8 * CELLS), 0.5)  # in pixels, and square
        saliency = cv2.resize(saliency, _grid(size, cell)[::-1]).clip(0, 1).astype(np.float32)
        if cells := box_around(saliency > 0.5, SURROUNDINGS):
            box = scale_box(cells, saliency.shape, size)
            photo, colours, alpha = (array[within(box)] for array in (photo, colours, alpha))
            saliency = _without_doubtful_holes(resample(saliency, size, box, _grid(alpha.shape, cell)))
            _paint(_fit(saliency, _thumbnail(photo, saliency.shape)), photo, colours, alpha)


def _grid(size: tuple[int, ...], cell: float) -> tuple[int, int]:
    return max(round(size[0] / cell), 1), max(round(size[1] / cell), 1)


def _thumbnail(photo: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A few pixels of each cell, as float32. A mean of all would hide how much the colours vary."""
    doubled = cv2.resize(photo, (2 * shape[1], 2 * shape[0]))
    return cv2.resize(doubled, (shape[1], shape[0])).astype(np.float32)


def _without_doubtful_holes(saliency: np.ndarray) -> np.ndarray:
    """Fill the holes in objects that the network is unsure of."""
    padded = np.pad(saliency, 1)  # This joins all the background that touches the border.
    regions = cv2.connectedComponents((padded <= 0.5).view(np.uint8))[1]
    in_hole = (regions != regions[0, 0]) & (padded <= 0.5)
    holes, values = regions[in_hole], padded[in_hole]
    is_doubtful = np.bincount(holes, values - DOUBTFUL_HOLE) > 0
    padded[in_hole] = np.where(is_doubtful[holes], np.maximum(1 - values, 0.51), values)
    return padded[1:-1, 1:-1]


def _fit(saliency: np.ndarray, pixels: np.ndarray) -> _Rule:
    """Fit the colours to the map, let them correct it, and fit them again. Beliefs are logits."""
    size, inside = saliency.shape[::-1], (saliency > 0.5).view(np.uint8)
    side = inside * np.float32(2) - 1
    certainty = np.abs(np.log((saliency + 1e-3) / (1 + 1e-3 - saliency)))
    distance = sum(cv2.distanceTransform(part, cv2.DIST_L2, 3).clip(0, CELLS) for part in (inside, 1 - inside))
    # Far from the outline all is certain, so a body that the network half believes in becomes solid. The open belief
    # leaves the colours room to find hair. The firm one keeps the edge narrow where they say nothing.
    open_belief = side * np.maximum(certainty, np.square(distance / 3.7))
    firm_belief = side * np.maximum(certainty, 2 * (distance - 1))

    model = fit_colors(pixels, _sigmoid(open_belief))
    weight = cv2.resize(1.5 * model.separation / (1 + model.separation / 30), size)
    evidence = weight * place_on_line(cv2.resize(model.line, size), pixels).clip(-FARTHEST, FARTHEST)
    corrected = 0.2 * open_belief + cv2.GaussianBlur(evidence, (5, 5), 0.65)
    model = fit_colors(pixels, _sigmoid(corrected))

    # Colours are trusted only where the belief is in doubt and they differ clearly: else the edge would be blotchy.
    shift = 0.9 * corrected.clip(-4.6, 4.6)
    doubt = 1 / (1 + np.square(np.square((open_belief + shift) / 13)))
    trust = doubt * cv2.resize(1 - 1 / (1 + np.square(model.separation / 5)), size)
    return _Rule(0.5 + (1 - 0.85 * trust) * (firm_belief + shift) / 13, trust, model)


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)


def _paint(rule: _Rule, photo: np.ndarray, colours: np.ndarray, alpha: np.ndarray) -> None:
    """Write into `colours` and `alpha`, wherever the rule gives more alpha than is there."""
    # Each is wider by a cell, because a pixel is interpolated from its neighbours too.
    square = np.ones((3, 3), np.uint8)
    shown = cv2.dilate((rule.base + FARTHEST * rule.trust > 0).view(np.uint8), square)
    solid = cv2.erode((rule.base - FARTHEST * rule.trust >= 1).view(np.uint8), square)
    height, width = alpha.shape
    for top, left in product(range(0, height, TILE), range(0, width, TILE)):
        tile = left, top, min(left + TILE, width), min(top + TILE, height)
        here, cells = within(tile), within(scale_box(tile, alpha.shape, solid.shape))
        if solid[cells].all():
            alpha[here], colours[here] = 255, photo[here]
        elif shown[cells].any():
            levels, unmixed = _apply(rule, photo, tile)
            colours[here] = cv2.copyTo(unmixed, (levels > alpha[here]).view(np.uint8), colours[here].copy())
            alpha[here] = np.maximum(alpha[here], levels)


def _apply(rule: _Rule, photo: np.ndarray, tile: Box) -> tuple[np.ndarray, np.ndarray]:
    """A tile's alpha and the object's colours in it, both uint8."""
    pixels = photo[within(tile)].astype(np.float32)
    base, trust, line, gap = (
        resample(coarse, photo.shape, tile, pixels.shape)
        for coarse in (rule.base, rule.trust, rule.model.line, rule.model.gap)
    )
    place = place_on_line(line, pixels)
    alpha = to_levels((base + trust * place.clip(-FARTHEST, FARTHEST)).clip(0, 1))
    # A mixed pixel lies that far short of the object's colour. One that is opaque stays as it is.
    short = np.minimum(0.5 - place, (255 - alpha) / np.float32(64)).clip(0, 1)
    pixels += gap * cv2.merge([short] * 3)
    return alpha, cv2.convertScaleAbs(pixels.clip(0))
