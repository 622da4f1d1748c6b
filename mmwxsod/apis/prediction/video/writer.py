"""Frames into a video file, whose suffix chooses the codecs."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from mmwxsod.apis.prediction.video.colors import matrix_for
from mmwxsod.apis.prediction.video.containers import open_container
from mmwxsod.apis.prediction.video.footage import Display, Frame
from mmwxsod.apis.prediction.video.sound import Sound
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import atomic_path
from mmwxsod.utils.signature import VIDEO_SIGNATURES


class _Encoding(NamedTuple):
    encoder: str
    pixel_format: str | None  # None keeps the frames' own
    options: dict[str, str]
    sound_encoder: str
    container_options: dict[str, str]


# With no B-frames, frames are stored in the order shown, and so each keeps its duration at a variable rate.
# The three tools that the fastest preset gets back cost little time, and take a third off the size.
_H264 = {"preset": "ultrafast", "x264-params": "cabac=1:deblock=1:8x8dct=1", "crf": "19", "bf": "0"}
_VP9 = {"deadline": "realtime", "cpu-used": "8", "row-mt": "1", "crf": "26", "b": "0"}
_ENCODINGS = {
    ".mp4": _Encoding("libx264", "yuv420p", _H264, "aac", {"movflags": "+faststart"}),
    ".webm": _Encoding("libvpx-vp9", "yuva420p", _VP9, "libopus", {}),
    ".mov": _Encoding("png", None, {"compression_level": "1", "pred": "up"}, "aac", {}),
}


def write_video(path: Path, frames: Iterable[Frame], display: Display, sound_from: str | None = None) -> None:
    """Write grey, RGB or RGBA frames atomically, with the sound of the file `sound_from`."""
    frames, encoding = iter(frames), _ENCODINGS[path.suffix]
    if (first := next(frames, None)) is None:
        raise MMWXSODError(f"There is no frame to write to {path}.")
    with atomic_path(path) as partial:
        with ExitStack() as stack:
            options = dict(encoding.container_options)
            result = stack.enter_context(av.open(str(partial.absolute()), "w", container_options=options))
            picture, sound = _Picture(result, encoding, first.pixels, display), None
            if sound_from:
                sound = Sound(stack.enter_context(open_container(sound_from)), result, encoding.sound_encoder)
            for frame in chain([first], frames):
                result.mux(list(picture.encode(frame)))
                if sound:
                    sound.write_until(float(frame.start))
            result.mux(list(picture.encode(None)))
            if sound:
                sound.finish()
        with partial.open("ab") as file:
            file.write(VIDEO_SIGNATURES[path.suffix])


class _Picture:
    """A result's video stream. In YUV an odd height or width grows by one, as colour is stored for 2x2 pixels."""

    def __init__(self, result: OutputContainer, encoding: _Encoding, first: np.ndarray, display: Display) -> None:
        stream = result.add_stream(encoding.encoder, display.rate, dict(encoding.options))
        assert isinstance(stream, av.VideoStream)
        self._given = "gray" if first.ndim == 2 else "rgb24" if first.shape[2] == 3 else "rgba"
        self._is_yuv = encoding.pixel_format is not None
        self._stream, self._reformatter = stream, VideoReformatter()
        self._tick, self._last = display.time_base, -1
        self._durations: dict[int | None, int] = {}  # by start, as encoders do not pass them on

        codec = stream.codec_context
        codec.height, codec.width = (side + side % 2 * self._is_yuv for side in first.shape[:2])
        codec.pix_fmt, codec.thread_type = encoding.pixel_format or self._given, "AUTO"
        codec.time_base = stream.time_base = display.time_base
        codec.sample_aspect_ratio = display.pixel_shape
        codec.gop_size = max(round(2 * display.rate), 1)  # for seeking
        tags = Display(display.rate) if self._given == "gray" else display  # A map is not in its video's colours.
        codec.color_primaries, codec.color_trc = tags.primaries, tags.transfer
        codec.colorspace, codec.color_range = (tags.matrix, ColorRange.MPEG) if self._is_yuv else (0, ColorRange.JPEG)

    def encode(self, frame: Frame | None) -> Iterator[av.Packet]:
        """None gives what the encoder still holds."""
        for packet in self._stream.encode(frame and self._converted(frame)):
            packet.duration = self._durations.pop(packet.pts, 0)
            yield packet

    def _converted(self, frame: Frame) -> av.VideoFrame:
        codec, pixels = self._stream.codec_context, frame.pixels
        down, across = codec.height - pixels.shape[0], codec.width - pixels.shape[1]
        if down or across:
            pixels = cv2.copyMakeBorder(pixels, 0, down, 0, across, cv2.BORDER_REPLICATE)
        converted = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), self._given)
        if self._is_yuv:
            converted.colorspace = matrix_for(codec.colorspace, codec.width, codec.height)  # The new frame inherits it.
            ranges = {"src_color_range": ColorRange.JPEG, "dst_color_range": ColorRange.MPEG}
            converted = self._reformatter.reformat(converted, format=codec.pix_fmt, **ranges)
        converted.color_primaries, converted.color_trc = codec.color_primaries, codec.color_trc
        self._last = max(round(frame.start / self._tick), self._last + 1)
        self._durations[self._last] = max(round(frame.duration / self._tick), 1)
        converted.pts, converted.time_base = self._last, self._tick
        return converted
