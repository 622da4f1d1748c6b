import json
import signal
import time

import cv2
import numpy as np
import pytest

from mmwxsod.apis.prediction import job
from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.job import Job
from mmwxsod.apis.prediction.video import Video, in_real_time, write_video


@pytest.fixture
def clip(tmp_path, photos):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 12, (128, 96))
    for photo in photos * 2:
        writer.write(cv2.resize(photo, (128, 96))[..., ::-1].copy())
    writer.release()
    return tmp_path / "clip.avi"


def test_each_frame_gets_its_own_result(predictor, clip, tmp_path):
    for _ in range(2):  # The second run knows the first one's result for what it is.
        assert Job([tmp_path], tmp_path, Format("color", "blue")).run(predictor).written == 1
    frames, result = list(Video(str(clip))), Video(str(tmp_path / "clip.mp4"))
    predictions = predictor(frames)
    expected = np.array([Format("color", "blue").render(x.saliency, frames[i]) for i, x in enumerate(predictions)])
    nearest = [np.abs(expected[:7] - frame.astype(int)).mean((1, 2, 3)).argmin() for frame in result]
    assert result.rate == 12 and nearest == [*range(7)] * 2
    record = json.loads((tmp_path / "predictions.jsonl").read_text())
    assert record["frames"] == 14
    assert record["severity"] == pytest.approx(np.mean([x.severity for x in predictions]), abs=1e-4)
    fog = np.mean([x.weather_scores["fog"] for x in predictions])
    assert record["weather_scores"]["fog"] == pytest.approx(fog, abs=1e-4)


def test_a_cut_video_and_a_cutout_are_failures(predictor, clip, tmp_path):
    assert "transparency" in Job([clip], tmp_path / "out", Format("cutout")).run(predictor).failures[0]
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert "cut short" in Job([clip], tmp_path / "out").run(predictor).failures[0]


def test_odd_sizes_lose_no_pixel(tmp_path):
    write_video(tmp_path / "odd.mp4", [np.full((31, 45), 200, np.uint8)] * 3, 25)
    assert np.array(list(Video(str(tmp_path / "odd.mp4")))).shape == (3, 32, 46, 3)


def test_ctrl_c_ends_a_recording_and_keeps_it(predictor, clip, tmp_path, monkeypatch):
    class Camera(Video):
        def __iter__(self):
            for index, frame in enumerate(super().__iter__()):
                if index == 4:
                    signal.raise_signal(signal.SIGINT)
                yield frame

    monkeypatch.setattr(job, "Video", lambda number: Camera(str(clip)))
    handler = signal.getsignal(signal.SIGINT)
    recording = Job([], tmp_path / "out").record(predictor, 0)
    assert list(Video(str(recording))) and json.loads((tmp_path / "out/predictions.jsonl").read_text())["frames"] == 4
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_slow_recording_keeps_time(monkeypatch):
    clock = [1.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow():
        for frame in "abc":
            yield frame
            clock[0] += 0.25

    assert "".join(in_real_time(slow(), rate=12)) == "abbbccc"
