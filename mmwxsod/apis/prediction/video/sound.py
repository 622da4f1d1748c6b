"""Carrying a video's sound into its result."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.container import InputContainer, OutputContainer

from mmwxsod.apis.prediction.video.containers import Clock

_RATE = 48_000  # which Opus needs


class Sound:
    """Each sound track of `source` that can be decoded: copied if it has the codec of `encoder`, and else converted."""

    def __init__(self, source: InputContainer, result: OutputContainer, encoder: str) -> None:
        streams = [each for each in source.streams.audio if each.codec_context and each.codec_context.sample_rate]
        self._tracks = {stream.index: _Track(stream, source, result, encoder) for stream in streams}
        self._packets = _packets(source, streams) if streams else iter(())
        self._result, self._reached = result, -math.inf

    def write_until(self, seconds: float) -> None:
        """Call it as the frames are written, so that a player finds sound and picture side by side."""
        while self._reached < seconds and (packet := next(self._packets, None)) is not None:
            assert packet.stream is not None
            track = self._tracks[packet.stream.index]
            self._result.mux(list(track.carry(packet)))
            self._reached = float(track.clock.end)

    def finish(self) -> None:
        self.write_until(math.inf)
        for track in self._tracks.values():
            self._result.mux(track.flush())


def _packets(source: InputContainer, streams: list[av.AudioStream]) -> Iterator[av.Packet]:
    with suppress(av.FFmpegError):  # `Video` meets the same damage, and reports it.
        yield from source.demux(tuple(streams))


class _Track:
    def __init__(self, stream: av.AudioStream, source: InputContainer, result: OutputContainer, encoder: str) -> None:
        self._stream, self.clock = stream, Clock(stream, source)
        self._is_copied = stream.codec_context.codec.id == av.Codec(encoder, "w").id
        if self._is_copied:
            self._new = result.add_stream_from_template(stream)
        else:
            layout = "mono" if stream.codec_context.layout.nb_channels == 1 else "stereo"
            self._new = result.add_stream(encoder, _RATE, {"b": "160k"}, layout=layout)  # type: ignore[assignment]
        if stream.language:
            self._new.metadata["language"] = stream.language
        self._resampler, self._kind = av.AudioResampler(), ("", "", 0)

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        if not self._is_copied:
            with suppress(av.FFmpegError):  # A damaged packet is a moment of silence.
                for frame in self._stream.decode(packet):
                    yield from self._converted(frame)
        elif packet.size:
            start = self.clock(packet.pts, (packet.duration or 0) * self.clock.tick)
            packet.pts = packet.dts = round(start / self.clock.tick)
            packet.stream = self._new
            yield packet

    def flush(self) -> list[av.Packet]:
        return [] if self._is_copied else self._new.encode(None)

    def _converted(self, frame: av.AudioFrame) -> Iterator[av.Packet]:
        start = self.clock(frame.pts, Fraction(frame.samples, frame.sample_rate))
        frame.pts, frame.time_base = round(start * frame.sample_rate), Fraction(1, frame.sample_rate)
        # A resampler takes one kind of frame, and broadcasts switch between stereo and surround.
        if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._kind:
            wanted = self._new.codec_context
            self._resampler, self._kind = av.AudioResampler(wanted.format, wanted.layout, _RATE), kind
        for resampled in self._resampler.resample(frame):
            yield from self._new.encode(resampled)
