import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmwxsod import images
from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.job import Job
from mmwxsod.apis.prediction.journal import Journal
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_map, to_levels, write_image


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, photos):
    monkeypatch.chdir(tmp_path)
    for name, photo in zip(("a.jpg", "b.png", "deep/er/c.bmp"), photos, strict=False):
        write_image(f"in/{name}", photo)


def records(out="out"):
    return [json.loads(line) for line in Path(out, "predictions.jsonl").read_bytes().splitlines()]


def assert_right(predictor, out, count):
    """One line for each input, whose result is that input's."""
    assert len({record["input"] for record in records(out)}) == len(records(out)) == count
    for record in records(out):
        prediction = predictor(record["input"])
        assert np.array_equal(read_map(Path(out, record["output"])), to_levels(prediction.saliency))
        assert record["weather"] == prediction.weather and (record["height"], record["width"]) == prediction.size


def test_results_mirror_the_folders(predictor):
    Job(["in", "in/a.jpg"], "out").run(predictor)
    assert [record["output"] for record in records()] == ["a.png", "b.png", "deep/er/c.png"]
    assert_right(predictor, "out", 3)
    shutil.copytree("in/deep", "other")
    assert [task.output for task in Job(["in/deep", "other"], "two").tasks] == ["deep/er/c.png", "other/er/c.png"]


def test_files_as_people_have_them_match_their_twins(predictor, photos):
    Path("odd").mkdir()
    palette = Image.fromarray(photos[0]).quantize(64)
    clean, grey = palette.convert("RGB"), palette.convert("L")
    turn = Image.Exif()
    turn[274] = 6
    clean.save("odd/rgb.png")
    palette.save("odd/rgb gif.jpg", "GIF")
    clean.save("odd/rgb.v1.2 雨.JPG", "PNG")
    clean.save(os.fsdecode(b"odd/rgb caf\xe9.webp"), lossless=True)
    clean.convert("RGBA").save("odd/rgb alpha.png")
    clean.convert("CMYK").save("odd/rgb cmyk.tif")
    clean.transpose(Image.Transpose.ROTATE_90).save("odd/rgb turned.png", exif=turn)
    grey.convert("RGB").save("odd/grey.png")
    grey.save("odd/grey 8.bmp")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save("odd/grey 16.png")
    assert Job(["odd"], "out").run(predictor).written == len(records()) == 10
    for record in records():
        twin = "rgb" if record["output"].startswith("rgb") else "grey"
        assert Path("out", record["output"]).read_bytes() == Path(f"out/{twin}.png").read_bytes()


def test_bad_files_are_named_and_the_rest_are_done(predictor, monkeypatch):
    monkeypatch.setattr(images.decoding, "MAX_PIXELS", 100_000)
    Path("in/a cut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:1500])
    Path("in/empty.png").touch()
    Path("in/gone.jpg").symlink_to("nowhere")
    write_image("in/huge.png", np.zeros((400, 400), np.uint8))
    Path("in/no.mp4").write_text("text")
    failures = Job(["in"], "out").run(predictor).failures
    for name, failure in zip(("a cut.jpg", "empty.png", "gone.jpg", "huge.png", "no.mp4"), failures, strict=True):
        assert name in failure
    assert_right(predictor, "out", 3)


@pytest.mark.parametrize("out", ["out", "in", "in/deep", "in/new", ".", "link"])
def test_no_input_or_result_is_lost_however_often_it_runs(predictor, photos, out):
    for name, photo in zip(("a.png", "A.bmp", "a.jpg.png", "deep/b.png", "in/b.png"), photos[2:], strict=True):
        write_image(f"in/{name}", photo)
    Path("link").symlink_to("in")
    before = {path: path.read_bytes() for path in Path("in").rglob("*.*")}
    plans = []
    for _ in range(2):
        plans.append(job := Job(["in"], out))
        job.run(predictor)
    assert plans[0].tasks == plans[1].tasks
    assert all(path.read_bytes() == data for path, data in before.items())
    assert_right(predictor, out, 8)


def test_other_files_and_results_that_are_inputs_stay(predictor, photos):
    write_image("out/a.png", photos[5])
    mine = Path("out/a.png").read_bytes()
    assert Job(["in"], "out").run(predictor).renamed == ["a.jpg.png"]
    assert Path("out/a.png").read_bytes() == mine
    assert [task.output for task in Job(["out/b.png"], "out").tasks] == ["b.png.png"]


def test_resuming_redoes_what_is_missing_or_stale(predictor, photos):
    def resume(**options):
        return Job(["in"], "out", **options).run(predictor, resume=True).written

    assert (resume(), resume()) == (3, 0)
    Path("out/a.png").unlink()
    write_image("in/b.png", photos[4])
    assert resume() == 2
    journal = Path("out/predictions.jsonl")  # As a kill leaves things:
    journal.write_bytes(journal.read_bytes()[:-50])
    litter = Path("out/deep/er/.partial-0.png"), Path("out/.running-0")
    for path in litter:
        path.touch()
    assert resume() == 1 and not any(path.exists() for path in litter)
    assert_right(predictor, "out", 3)
    assert resume(format=Format("mask")) == 3 == len(records())


def test_ranks_share_the_files_and_the_journal(predictor, monkeypatch):
    with Journal(Path("in")).writing([]):  # a rank that is still at work
        Path("in/.partial-0.png").touch()
        for rank, share in (("1", 1), ("0", 2)):
            for name, value in {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"}.items():
                monkeypatch.setenv(name, value)
            assert Job(["in"], "in").run(predictor).written == share
        assert Path("in/.partial-0.png").exists()
    assert_right(predictor, "in", 3)


def test_a_full_disk_stops_the_job_and_keeps_what_was_done(predictor, monkeypatch):
    replace = Path.replace

    def full_after_a(path, target):
        if Path(target).name != "a.png":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(path, target)

    monkeypatch.setattr(Path, "replace", full_after_a)
    with pytest.raises(MMWXSODError, match=r"b\.png: No space"):
        Job(["in"], "out").run(predictor)
    assert_right(predictor, "out", 1)


@pytest.mark.parametrize("line", ["notes", '{"id": 1}', '{"version": 2, "input": "", "output": ""}'])
def test_a_journal_that_is_not_ours_is_left_alone(predictor, line):
    Path("predictions.jsonl").write_text(line)
    with pytest.raises(MMWXSODError, match=r"predictions\.jsonl"):
        Job(["in"], ".").run(predictor)
    assert Path("predictions.jsonl").read_text() == line
