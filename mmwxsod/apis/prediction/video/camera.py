"""Frames from a camera."""

import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import takewhile

import cv2

from mmwxsod.apis.prediction.video.footage import Display, Frame
from mmwxsod.errors import MMWXSODError


class Camera:
    """The camera with that number. Each frame has the time at which it was read, so a slow model keeps time."""

    def __init__(self, number: int) -> None:
        self.name = f"camera {number}"
        self._capture = cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise MMWXSODError(f"Cannot read {self.name}: it is missing, in use or not allowed.")
        self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # the newest frame
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.display = Display(Fraction(round(rate) if rate >= 1 else 30))

    def __iter__(self) -> Iterator[Frame]:
        first = None
        try:
            while (pixels := self._capture.read()[1]) is not None:
                now = Fraction(time.perf_counter())
                first = now if first is None else first
                yield Frame(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), now - first, 1 / self.display.rate)
        finally:
            self._capture.release()
        if first is None:
            raise MMWXSODError(f"Cannot read {self.name}: it gives no frame.")


@contextmanager
def until_interrupted(frames: Iterable[Frame]) -> Iterator[Iterator[Frame]]:
    """Within the block, Ctrl-C ends `frames` and raises nothing, so that a recording is closed and kept."""
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()  # Only it gets signals.
    usual = signal.signal(signal.SIGINT, lambda *_: stop.set()) if in_main_thread else None
    try:
        yield takewhile(lambda _: not stop.is_set(), frames)
    finally:
        if usual is not None:
            signal.signal(signal.SIGINT, usual)
