"""Steadying a video's saliency maps, so that objects do not blink in and out."""

from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction

SIDE = 128  # of the thumbnails on which motion is measured
MEMORY = 0.85  # the weight of the past where a frame matches the last one exactly
MISMATCH = 0.25  # the difference, in standard deviations of the frame, at which that weight has fallen to 1/e
CUT = 0.3  # A median difference above this is a new scene.


class Steadier:
    """A running mean of the maps that moves with the picture. Give it each frame once, in order.

    The past counts only where the last frame, moved by the optical flow, looks like this one. So nothing lingers where
    an object has left, or after a cut.
    """

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._last: tuple[np.ndarray, np.ndarray] | None = None  # the thumbnail and the steadied map

    def __call__(self, prediction: "Prediction", frame: np.ndarray) -> "Prediction":
        """The prediction with its map steadied. `frame` is the RGB picture that it came from."""
        thumbnail, saliency = _thumbnail(frame), prediction.network_saliency
        if self._last:
            last_thumbnail, last_saliency = self._last
            flow = self._flow.calc(_grey(thumbnail), _grey(last_thumbnail), None)  # type: ignore[call-overload]
            trust = _trust(thumbnail, _moved(last_thumbnail, flow))
            trust = cv2.resize(trust, saliency.shape[::-1])
            saliency = saliency + trust * (_moved(last_saliency, flow) - saliency)
        self._last = thumbnail, saliency
        return replace(prediction, network_saliency=saliency)


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    """OpenCV averages far faster by a whole factor, so sample a multiple of the size first."""
    return cv2.resize(cv2.resize(frame, (4 * SIDE, 4 * SIDE)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _grey(thumbnail: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)


def _moved(last: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """`last`, of any size, with each pixel where it is now. `flow` (SIDE, SIDE, 2) points from now to then."""
    height, width = last.shape[:2]
    across, down = (cv2.resize(part, (width, height)) for part in cv2.split(flow))
    across = across * (width / SIDE) + np.arange(width, dtype=np.float32)
    down = down * (height / SIDE) + np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(last, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _trust(now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """The weight of the past at each pixel. It is relative to the contrast, which fog and darkness take away."""
    contrast = cv2.meanStdDev(now)[1].mean() + 1
    difference = cv2.blur(_grey(cv2.absdiff(now, then)).astype(np.float32), (3, 3)) / np.float32(contrast)
    return MEMORY * np.exp(-np.square(difference / MISMATCH)) * bool(np.median(difference) < CUT)
