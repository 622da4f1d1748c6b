"""Frames from a video file or a camera, and into an MP4 file. Frames are RGB uint8."""

import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import atomic_path
from mmwxsod.utils.signature import MP4_SIGNATURE

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction

MAX_SIDE = 8190  # of MPEG-4 video


class Video:
    """The frames of a file, as displayed, or of the camera with that number. They can be read once."""

    def __init__(self, source: str | int) -> None:
        self.name = source if isinstance(source, str) else f"camera {source}"
        self._capture = cv2.VideoCapture(source)
        if not self._capture.isOpened():
            cause = "empty, damaged or not a video" if isinstance(source, str) else "missing, in use or not allowed"
            raise MMWXSODError(f"Cannot read {self.name}: it is {cause}.")
        if max(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH), self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)) > MAX_SIDE:
            raise MMWXSODError(f"{self.name} is larger than the limit of {MAX_SIDE} pixels a side.")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # a camera's newest frame
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if rate > 0 else 30.0
        self._reached = 0.0  # in frames at that rate
        self._length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def __len__(self) -> int:
        """What the header promises, or 0."""
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        try:
            while (frame := self._capture.read()[1]) is not None:
                self._reached = max(self._reached, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 * self.rate) + 1
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        finally:
            self._capture.release()
        if not self._reached:
            raise MMWXSODError(f"Cannot read {self.name}: it gives no frame.")

    def check_complete(self) -> None:
        """After reading. Some containers only give a duration, which counts the sound too, so allow a margin."""
        if self._reached < 0.9 * len(self):
            raise MMWXSODError(
                f"{self.name} is cut short or damaged: its result has {self._reached:,.0f} of {len(self):,} frames."
            )


class MeanWeather:
    """The weather of a video's frames so far, under the names that a `Prediction` uses."""

    def __init__(self) -> None:
        self.frames, self.size = 0, (0, 0)
        self._scores: Counter[str] = Counter()
        self._severity: float | None = None

    def add(self, prediction: "Prediction") -> "Prediction":
        self.frames, self.size = self.frames + 1, prediction.size
        self._scores.update(prediction.weather_scores)
        if prediction.severity is not None:
            self._severity = (self._severity or 0) + prediction.severity
        return prediction

    @property
    def weather(self) -> str | None:
        return self._scores.most_common(1)[0][0] if self._scores else None

    @property
    def weather_scores(self) -> dict[str, float] | None:
        return {name: total / self.frames for name, total in self._scores.items()} or None

    @property
    def severity(self) -> float | None:
        return self._severity and self._severity / self.frames


def in_real_time(frames: Iterable[np.ndarray], rate: float) -> Iterator[np.ndarray]:
    """Repeat frames that come more slowly than `rate`, so that a recording plays at the speed of life."""
    start, shown = 0.0, 0
    for frame in frames:
        start = start or time.monotonic()
        # At most a second's worth, or an encoder that is slower than the camera would fall ever further behind.
        due = min(int((time.monotonic() - start) * rate) + 1 - shown, math.ceil(rate))
        yield from repeat(frame, due)
        shown += due


@contextmanager
def until_interrupted(frames: Iterable[np.ndarray]) -> Iterator[Iterator[np.ndarray]]:
    """Within the block, Ctrl-C ends `frames` and raises nothing, so that a recording is closed and kept."""
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()  # Only it gets signals.
    usual = signal.signal(signal.SIGINT, lambda *_: stop.set()) if in_main_thread else None
    try:
        yield takewhile(lambda _: not stop.is_set(), frames)
    finally:
        if usual is not None:
            signal.signal(signal.SIGINT, usual)


def write_video(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    """Write grey or RGB frames atomically. An odd height or width grows by one, as the codec needs."""
    frames = map(_even_bgr, frames)
    if (first := next(frames, None)) is None:
        raise MMWXSODError(f"There is no frame to write to {path}.")
    with atomic_path(path) as partial:
        # OpenCV's wheels hold no H.264 encoder.
        writer = cv2.VideoWriter(str(partial), cv2.VideoWriter.fourcc(*"mp4v"), rate, first.shape[1::-1])
        written = 0
        try:
            for frame in chain([first], frames) if writer.isOpened() else ():
                writer.write(frame)
                written += 1
        finally:
            writer.release()
        with partial.open("ab") as file:
            file.write(MP4_SIGNATURE)
        # The writer reports no failure, so read back what it made.
        if not written or cv2.VideoCapture(str(partial)).get(cv2.CAP_PROP_FRAME_COUNT) != written:
            raise MMWXSODError(f"Cannot write {path}: the disk is full, or OpenCV cannot encode it.")


def _even_bgr(frame: np.ndarray) -> np.ndarray:
    frame = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if frame.ndim == 2 else cv2.COLOR_RGB2BGR)
    return cv2.copyMakeBorder(frame, 0, frame.shape[0] % 2, 0, frame.shape[1] % 2, cv2.BORDER_REPLICATE)
