"""Videos are made here with PyAV. Plain PyAV calls read the results back, and so does OpenCV's own FFmpeg."""

import json
import os
import signal
import subprocess
import sys
from fractions import Fraction
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.job import Job
from mmwxsod.apis.prediction.predictor import Prediction
from mmwxsod.apis.prediction.video import camera, reader
from mmwxsod.apis.prediction.video.colors import HLG, PQ, in_signal
from mmwxsod.apis.prediction.video.footage import Display

QUARTERS = np.array([[(200, 40, 40), (40, 180, 60)], [(50, 60, 210), (220, 200, 60)]], np.uint8)
PICTURE = QUARTERS.repeat(24, 0).repeat(32, 1)


class Finds:
    """In place of a model: `find` gives a frame's map. By default everything is salient."""

    identity, input_size = 0, None

    def __init__(self, find=lambda frame: np.ones(frame.shape[:2])):
        self.find = find

    def __call__(self, frame):
        return Prediction(frame.shape[:2], None, None, None, self.find(frame).astype(np.float32))

    def stream(self, frames):
        return map(self, frames)

    def map(self, finish, photos, with_photos):
        return []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(name, frames=(PICTURE,) * 10, codec="libx264", rate=25, stamps=None, sound=None, prepare=None, **options):
    """`sound` is an encoder and the seconds of a tone of 440 Hz."""
    with av.open(name, "w", container_options=options) as file:
        stream = file.add_stream(codec, rate)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "rgb24" if codec == "png" else "yuv420p"
        audio = sound and file.add_stream(sound[0], 48000, {"b": "64k"}, layout="mono")
        if prepare:
            prepare(stream)
        for stamp, pixels in zip(stamps or count(), frames, strict=False):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24") if isinstance(pixels, np.ndarray) else pixels.frame
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
        if sound:
            wave = np.sin(np.arange(48000 * sound[1]) * 2 * np.pi * 440 / 48000)[None].astype(np.float32) / 2
            tone = av.AudioFrame.from_ndarray(wave, "fltp", "mono")
            tone.sample_rate, tone.pts, tone.time_base = 48000, 0, Fraction(1, 48000)
            file.mux([*audio.encode(tone), *audio.encode(None)])
    return name


def result(name, format="color", model=None, color=None, **options):
    job = Job([name], "out", Format(format, color), **options)
    assert job.run(model or Finds()).failures == []
    return f"out/{job.tasks[0].output}"


def failure(name):
    (message,) = Job([name], "out").run(Finds()).failures
    assert name in message
    return message


def decoded(name, **stream):
    with av.open(name) as file:
        return list(file.decode(**stream or {"video": 0}))


def seconds(name):
    with av.open(name) as file:
        return file.duration / 1e6


def shown(name):
    capture, frames = cv2.VideoCapture(name), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames


def quarters(frame):
    height, width = frame.shape[:2]
    return frame[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def test_each_frame_gets_its_own_result(predictor, photos):
    make("clip.avi", [cv2.resize(photo, (128, 96)) for photo in photos * 2], "png", 12)
    for _ in range(2):  # The second run knows the first one's result for what it is.
        assert Job(["."], ".", Format("color", "blue")).run(predictor).written == 1
    frames = [frame.to_ndarray() for frame in decoded("clip.avi")]
    predictions = predictor(frames)
    expected = np.array([Format("color", "blue").render(x.saliency, frames[i]) for i, x in enumerate(predictions)])
    nearest = [np.abs(expected[:7] - frame.astype(int)).mean((1, 2, 3)).argmin() for frame in shown("clip.mp4")]
    assert nearest == [*range(7)] * 2
    record = json.loads(Path("predictions.jsonl").read_text())
    assert record["frames"] == 14
    assert record["severity"] == pytest.approx(np.mean([x.severity for x in predictions]), abs=1e-4)
    fog = np.mean([x.weather_scores["fog"] for x in predictions])
    assert record["weather_scores"]["fog"] == pytest.approx(fog, abs=1e-4)


def test_a_record_has_the_box_around_all_frames_and_the_mean_area():
    frames = np.zeros((3, 48, 64, 3), np.uint8)
    frames[0, 8:16, 4:20] = frames[2, 24:40, 32:48] = 255
    model = Finds(lambda frame: frame[..., 0] / 255)
    model.input_size = (24, 32)  # so it is given halved frames
    result(make("a.mov", frames, "png"), "map", model)
    record = json.loads(Path("out/predictions.jsonl").read_text())
    assert (record["height"], record["width"], record["box"]) == (48, 64, [4, 8, 48, 40])
    assert record["area"] == pytest.approx(frames.mean() / 255, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.MOV", "libx264", "pcm_s16le"),
        ("a.mts", "libx264", "ac3"),
        ("a.ts", "mpeg2video", "aac"),
        ("a.3gp", "mpeg4", "aac"),
        ("a.flv", "flv", "aac"),
        ("a.ogv", "libvpx", "libopus"),
        ("a.avi", "libx264", "mp2"),
        ("a.mkv", "libx264", "flac"),
    ],
)
def test_results_play_in_browsers_with_their_sound(name, codec, sound):
    made = result(make(name, codec=codec, sound=(sound, 1)))  # The sound outlasts the picture.
    with av.open(made) as file:
        assert [stream.codec_context.name for stream in file.streams] == ["h264", "aac"]
        assert file.streams[0].codec_context.pix_fmt == "yuv420p"
    data = Path(made).read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert np.diff([frame.time for frame in decoded(made)]) == pytest.approx([0.04] * 9, abs=1e-3)
    heard = decoded(made, audio=0)
    wave = np.concatenate([frame.to_ndarray()[0] for frame in heard])
    assert len(wave) / 48000 == pytest.approx(1, abs=0.07)
    assert np.abs(np.fft.rfft(wave, 48000)).argmax() == 440


@pytest.mark.parametrize("format", ["color", "cutout"])
@pytest.mark.parametrize("sound", ["aac", "pcm_s16le"])
def test_a_picture_that_starts_after_its_sound_stays_in_step(format, sound):
    made = result(make("a.mkv", stamps=range(10, 20), sound=(sound, 1)), format)
    wave = decoded(made, audio=0)
    onset = wave[0].time + (np.abs(np.concatenate([x.to_ndarray()[0] for x in wave])) > 0.2).argmax() / 48000
    assert decoded(made)[0].time - onset == pytest.approx(0.4, abs=0.005)


@pytest.mark.parametrize("options", [{}, {"format": "cutout"}, {"lossless": True}])
@pytest.mark.parametrize(("name", "rate"), [("a.mkv", 25), ("a.mp4", Fraction(239521, 1000))])
def test_each_frame_keeps_its_time(name, rate, options):
    stamps = [0, 1, 2, 30, 31, 60, 61, 62, 86, 87]
    made = result(make(name, rate=rate, stamps=stamps), **options)
    assert [frame.time for frame in decoded(made)] == pytest.approx([float(n / rate) for n in stamps], abs=1e-3)
    assert seconds(made) == pytest.approx(float(88 / rate), abs=0.01)


def test_a_trimmed_video_is_whole():
    made = result(make("a.mp4", [PICTURE] * 30, stamps=range(-20, 10)))  # An edit list hides what precedes 0.
    assert len(shown(made)) == 10 and seconds(made) == pytest.approx(0.4)


def test_joined_recordings_follow_each_other():
    Path("both.ts").write_bytes(Path(make("a.ts", [PICTURE] * 25, sound=("aac", 1))).read_bytes() * 2)
    assert np.diff([frame.time for frame in decoded(result("both.ts"))]) == pytest.approx([0.04] * 49, abs=1e-3)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_results_are_upright_and_keep_the_pixels_shape(turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)  # anticlockwise, and then mirrored
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    made, expected = result(make("a.mp4", prepare=prepare)), np.rot90(PICTURE, turns)[:, :: -1 if mirrored else 1]
    assert shown(made)[0].shape == expected.shape and np.abs(quarters(shown(made)[0]) - quarters(expected)).max() < 8
    with av.open(made) as file:
        assert float(file.streams.video[0].sample_aspect_ratio) == (3 / 4 if turns % 2 else 4 / 3)


def yuv(rgb, matrix, is_full):
    """By the standards' formulas, in 8 bits."""
    red, blue = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}[matrix]
    luma = (rgb := np.divide(rgb, 255)) @ (red, 1 - red - blue, blue)
    chroma = (rgb[2] - luma) / (2 - 2 * blue), (rgb[0] - luma) / (2 - 2 * red)
    return np.array(
        [255 * luma if is_full else 16 + 219 * luma, *(128 + c * (255 if is_full else 224) for c in chroma)]
    )


@pytest.mark.parametrize(
    ("width", "tags", "matrix", "is_full"),
    [
        (64, (1, 1, 1), 1, False),
        (64, (1, 1, 1), 1, True),
        (64, (6, 6, 6), 6, False),
        (64, (2, 2, 2), 6, False),
        (1280, (2, 2, 2), 1, False),
        (64, (9, 9, HLG), 9, False),
        (64, (9, 9, PQ), 9, True),
    ],
)
def test_colours_and_their_tags_are_kept(width, tags, matrix, is_full):
    def prepare(stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_primaries, codec.color_trc = tags
        codec.color_range = 1 + is_full

    colour, seen = (200, 60, 90), []
    planes = np.repeat(yuv(colour, matrix, is_full).round(), [32 * width, 8 * width, 8 * width]).astype(np.uint8)
    frame = av.VideoFrame.from_ndarray(planes.reshape(48, width), "yuv420p")
    make("a.mp4", [SimpleNamespace(frame=frame, shape=(32, width))], prepare=prepare)
    (made,) = decoded(result("a.mp4", model=Finds(lambda frame: seen.append(frame) or np.ones((32, width)))))
    assert np.abs(seen[0][16, 32] - np.array(colour)).max() <= 3
    assert (made.colorspace, made.color_primaries, made.color_trc) == tags and made.color_range != 2  # not full
    assert [bytes(plane)[0] for plane in made.planes] == pytest.approx(yuv(colour, matrix, False), abs=2.5)
    (lossless,) = decoded(result("a.mp4", lossless=True))
    assert (lossless.color_primaries, lossless.color_trc) == tags[1:]


def test_white_in_hdr_is_that_of_graphics():
    """ITU-R BT.2408 puts it at 75% of HLG and 58% of PQ."""
    for transfer, level in ((1, 255), (HLG, 191), (PQ, 148)):
        assert in_signal((255, 255, 255), Display(25, transfer=transfer)) == (level,) * 3
        assert in_signal((0, 0, 0), Display(25, transfer=transfer)) == (0, 0, 0)


def test_interlaced_video_loses_its_combs():
    def prepare(stream):
        stream.codec_context.options = {"flags": "+ildct+ilme", "x264-params": "tff=1", "qp": "4"}

    frames = np.zeros((4, 64, 96, 3), np.uint8)
    for index, frame in enumerate(frames):
        frame[0::2, 20 * index :][:, :10] = frame[1::2, 20 * index + 10 :][:, :10] = 255
    made = shown(result(make("a.mts", frames, prepare=prepare)))
    assert len(made) == 4 and np.abs(np.diff(np.array(made, int), axis=1)).mean() < 5  # The input's is 53.


def test_odd_sizes_lose_no_pixel():
    assert np.shape(shown(result(make("a.mov", [PICTURE[:31, :45].copy()] * 3, "png")))) == (3, 32, 46, 3)


@pytest.mark.parametrize("format", ["map", "mask", "cutout"])
def test_lossless_frames_are_what_was_drawn(format):
    frames = np.random.default_rng(0).integers(256, size=(3, 31, 45, 3), dtype=np.uint8)
    frames[1] //= 8  # Each is a new scene, so none is steadied.
    model = Finds(lambda frame: frame[..., 1] / 255)
    made = result(make("a.mov", frames, "png"), format, model, lossless=True)
    for frame, written in zip(frames, decoded(made), strict=True):
        assert np.array_equal(written.to_ndarray(), Format(format).render(model(frame).saliency, frame))


def test_a_cutout_has_alpha_and_is_replaced_by_the_next():
    make("a.mp4")
    for _ in range(2):
        assert result("a.mp4", "cutout", Finds(lambda frame: frame[..., 0] > 128)) == "out/a.webm"
    with av.open("out/a.webm") as file:
        decoder = av.CodecContext.create("libvpx-vp9", "r")  # FFmpeg's own decoder leaves the alpha out.
        frame = decoder.decode(next(file.demux(video=0)))[0].to_ndarray(format="rgba")
    assert quarters(frame)[..., 3].ravel() == pytest.approx([255, 0, 0, 255], abs=2)
    assert quarters(frame)[0, 0, :3] == pytest.approx(QUARTERS[0, 0], abs=8)


@pytest.mark.parametrize(("name", "options"), [("a.avi", {}), ("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_cut_video_fails_and_keeps_what_there_was(name, options):
    frames = np.random.default_rng(0).integers(256, size=(25, 48, 64, 3), dtype=np.uint8)
    os.truncate(make(name, frames, "mpeg4", **options), Path(name).stat().st_size // 2)
    assert "cut short" in failure(name) and 0 < len(shown("out/a.mp4")) < 25


def test_what_is_no_video_or_too_large_is_named(monkeypatch):
    Path("empty.mp4").touch()
    assert "empty, damaged or not a video" in failure("empty.mp4")
    monkeypatch.setattr(reader, "MAX_SIDE", 63)
    assert "limit of 63" in failure(make("a.mp4"))


@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile a.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_leads_to_no_other_file(text):
    make("a.ts")
    Path("list.mp4").write_text(text)
    assert "not a video" in failure("list.mp4")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
@pytest.mark.parametrize("stem", [os.fsdecode(b"caf\xe9"), "concat:b.avi|c", "%03d"])
def test_any_name_or_title_will_do(stem):
    Path(stem).mkdir()
    make("a.avi", prepare=lambda stream: stream.container.metadata.update(title="caf?"))
    Path(stem, f"{stem}.avi").write_bytes(Path("a.avi").read_bytes().replace(b"caf?", b"caf\xe9"))
    assert Job([stem], stem).run(Finds()).failures == []
    assert len(shown(str(Path(stem, f"{stem}.mp4").rename("b.mp4")))) == 10


def test_a_camera_keeps_time_until_ctrl_c(monkeypatch):
    reads = count(1)

    def read():
        if next(reads) == 5:
            signal.raise_signal(signal.SIGINT)
        return True, PICTURE[..., ::-1].copy()

    device = SimpleNamespace(isOpened=lambda: True, set=lambda *_: 0, get=lambda _: 30, read=read, release=lambda: 0)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: device)
    monkeypatch.setattr(camera, "time", SimpleNamespace(perf_counter=count(7, 0.25).__next__))
    handler, job = signal.getsignal(signal.SIGINT), Job([], "out", Format("color"))
    recordings = [decoded(job.record(Finds(), 0, frames)) for frames in (None, 2)]
    assert [[frame.time for frame in each] for each in recordings] == [[0, 0.25, 0.5, 0.75], [0, 0.25]]
    assert np.abs(quarters(recordings[0][0].to_ndarray(format="rgb24")) - QUARTERS).max() < 8
    assert len(list(Path("out").glob("camera0-*.mp4"))) == 2 == Path("out/predictions.jsonl").read_text().count("\n")
    assert signal.getsignal(signal.SIGINT) is handler


def test_photos_need_no_pyav():
    code = "import sys, mmwxsod.apis.prediction.job; assert 'av' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3]).returncode == 0
