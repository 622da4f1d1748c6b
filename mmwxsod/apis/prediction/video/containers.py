"""Opening a media file with PyAV, and telling the time in its streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from mmwxsod.errors import MMWXSODError

# FFmpeg goes by a file's content, and playlists under any name would lead it to other files or to the network.
_ONLY_THIS_FILE = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,dv,rm,wtv,gif,m4v,h264,hevc",
    "protocol_whitelist": "none",
}
# Before version 19, a title that is not UTF-8 is an error unless this is given. Python 3.10 gets no later one than 17.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


@contextmanager
def open_container(path: str) -> Iterator[InputContainer]:
    """Python opens the file, so that no name is taken for an address."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise MMWXSODError(f"Cannot read {path}: {error.strerror}.") from error
    with file:
        with reading(path):
            container = av.open(file, "r", container_options=dict(_ONLY_THIS_FILE), **_ANY_TITLE)
        with container:
            yield container


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Name the file in any failure to read it."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise MMWXSODError(f"Cannot read {path}: it is empty, damaged or not a video.") from error


def fraction(ratio: Any) -> Fraction:
    """One of PyAV's ratios, or 0 if the file does not state it."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


class Clock:
    """Turns a stream's timestamps into seconds from the start of its file, which only ever rise."""

    def __init__(self, stream: Stream, container: InputContainer) -> None:
        self.tick = fraction(stream.time_base)
        self._origin = round(Fraction(container.start_time or 0, av.time_base) / self.tick) * self.tick
        self._last: Fraction | None = None
        self.end = Fraction(0)

    def __call__(self, stamp: int | None, duration: Fraction) -> Fraction:
        """What has no stamp, or one that goes back, follows on from the last."""
        start = self.end if stamp is None else stamp * self.tick - self._origin
        if self._last is not None and start <= self._last:
            if start < self._last - Fraction(1, 4):  # Joined recordings each count from their own start.
                self._origin -= self.end - start
            start = self.end
        self._last, self.end = start, start + max(duration, self.tick)
        return start
