"""What video files and cameras have in common: timed frames, and how they are to be shown."""

from collections import Counter
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction


class Frame(NamedTuple):
    pixels: np.ndarray  # uint8, upright: RGB (H, W, 3), or in a result also grey or RGBA
    start: Fraction  # in seconds
    duration: Fraction


class Display(NamedTuple):
    """What a player must know besides the frames. The colour codes are ITU-T H.273's: 1 is BT.709, and 2 not stated."""

    rate: Fraction  # nominal: each frame has its own time
    time_base: Fraction = Fraction(1, 90_000)
    pixel_shape: Fraction = Fraction(1)  # width over height
    matrix: int = 1
    primaries: int = 1
    transfer: int = 1


class Overview:
    """The predictions for a video's frames so far, under a `Prediction`'s names: their means, and a box around all."""

    def __init__(self) -> None:
        self.frames, self.size, self.area = 0, (0, 0), 0.0
        self.box: tuple[int, int, int, int] | None = None
        self._scores: Counter[str] = Counter()
        self._severity: float | None = None

    def add(self, prediction: "Prediction") -> None:
        self.frames, self.size = self.frames + 1, prediction.size
        self.area += (prediction.area - self.area) / self.frames
        if box := prediction.box:
            lefts, tops, rights, bottoms = zip(box, self.box or box, strict=True)
            self.box = min(lefts), min(tops), max(rights), max(bottoms)
        self._scores.update(prediction.weather_scores)
        if prediction.severity is not None:
            self._severity = (self._severity or 0) + prediction.severity

    @property
    def weather(self) -> str | None:
        return self._scores.most_common(1)[0][0] if self._scores else None

    @property
    def weather_scores(self) -> dict[str, float] | None:
        return {name: total / self.frames for name, total in self._scores.items()} or None

    @property
    def severity(self) -> float | None:
        return self._severity and self._severity / self.frames
