"""Frames from a video file, as a player shows them."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from mmwxsod.apis.prediction.video.colors import UNSTATED, matrix_for
from mmwxsod.apis.prediction.video.containers import Clock, fraction, open_container, reading
from mmwxsod.apis.prediction.video.footage import Display, Frame
from mmwxsod.errors import MMWXSODError

MAX_SIDE = 8192


@contextmanager
def open_video(path: str) -> Iterator["Video"]:
    with open_container(path) as container:
        with reading(path):
            video = Video(path, container)
        yield video


class Video:
    """The frames of a file: upright, deinterlaced, and all of the first one's size. They can be read once."""

    def __init__(self, path: str, container: InputContainer) -> None:
        self.path, self._container = path, container
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or Disposition.attached_pic in Disposition(stream.disposition):
            raise MMWXSODError(f"Cannot read {path}: it holds no video.")
        if not stream.codec_context:
            raise MMWXSODError(f"Cannot read {path}: FFmpeg has no decoder for it.")
        if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE:
            raise MMWXSODError(f"{path} is larger than the limit of {MAX_SIDE:,} pixels a side.")
        stream.codec_context.thread_type = "AUTO"
        self._stream, self._clock = stream, Clock(stream, container)
        self._rate = fraction(stream.guessed_rate) or Fraction(30)
        self._reached, self._lost = 0.0, 0  # the latest time of any stream, in seconds; frames that did not decode
        self._times: deque[tuple[Fraction, Fraction]] = deque()  # of the frames between the decoder and the caller
        self._is_avi = container.format.name == "avi"
        # FFmpeg scales an AVI's duration down to what is left of the file, but its header counts the ticks.
        self._promised = float(stream.frames * self._clock.tick) if self._is_avi else (container.duration or 0) / 1e6

        decoded = self._decoded()
        if (first := next(decoded, None)) is None:
            raise MMWXSODError(f"Cannot read {path}: it gives no frame.")
        self._first, self._frames, self._turn = first, chain([first], decoded), _turn(first)
        shape = fraction(stream.sample_aspect_ratio) or Fraction(1)
        has_matrix = not (first.format.is_rgb or first.format.has_palette)
        self.display = Display(
            self._rate,
            self._clock.tick,
            1 / shape if self._turn[0] else shape,
            first.colorspace if has_matrix and first.colorspace else 1,
            first.color_primaries,
            first.color_trc,
        )

    def __len__(self) -> int:
        """About how many frames the header promises, or 0."""
        return round(self._promised * (fraction(self._stream.average_rate) or self._rate))

    def __iter__(self) -> Iterator[Frame]:
        reformatter, first = VideoReformatter(), self._first
        with reading(self.path):
            for frame in _deinterlaced(self._frames, first) if first.interlaced_frame else self._frames:
                frame.colorspace = matrix_for(frame.colorspace, first.width, first.height)
                frame.color_primaries = frame.color_trc = UNSTATED  # They pass through to the result.
                rgb = reformatter.reformat(frame, first.width, first.height, "rgb24")
                yield Frame(_upright(rgb.to_ndarray(), *self._turn), *self._times.popleft())

    def check_complete(self) -> None:
        """Call it after reading. Some containers' durations are only estimates, so it allows a margin."""
        if self._reached < 0.9 * self._promised - 0.1:
            raise MMWXSODError(
                f"{self.path} is cut short or damaged: its result has {self._reached:,.1f} of {self._promised:,.1f} s."
            )
        if self._lost:
            raise MMWXSODError(f"{self.path} is damaged: its result lacks {self._lost:,} or more frames.")

    def _decoded(self) -> Iterator[av.VideoFrame]:
        delay = None
        for packet in self._packets():
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self._lost += delay is not None  # A recording of a broadcast starts between key frames.
                continue
            for frame in frames:
                # An AVI has only decoding times, which the decoder hands back a few frames late.
                delay = (frame.dts or 0) if delay is None else delay
                stamp = frame.dts and frame.dts - delay if self._is_avi else frame.pts
                duration = frame.duration * self._clock.tick or 1 / self._rate
                self._times.append((self._clock(stamp, duration), duration))
                yield frame

    def _packets(self) -> Iterator[av.Packet]:
        """The picture's. It notes how far all streams reach, as the sound may go on for longer."""
        try:
            for packet in self._container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._reached = max(self._reached, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is self._stream:
                    yield packet
        except av.FFmpegError:
            self._lost += 1


def _deinterlaced(frames: Iterable[av.VideoFrame], first: av.VideoFrame) -> Iterator[av.VideoFrame]:
    """One frame for each, with no combs at what moves."""
    graph = Graph()
    source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=first.time_base)
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
    graph.configure()
    for frame in chain(frames, [None]):
        graph.vpush(frame and frame.reformat(first.width, first.height, first.format))
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.vpull()


def _turn(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose it, and then to mirror it across and down, by its display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)  # x' = ax + cy, and y' = bx + dy


def _upright(pixels: np.ndarray, transpose: bool, across: bool, down: bool) -> np.ndarray:
    pixels = cv2.transpose(pixels) if transpose else pixels
    return cv2.flip(pixels, -1 if across and down else int(across)) if across or down else pixels
