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


def test_a_full_disk_stops_the_job_and_keeps_what_was_done(predictor, monkeypatch):
    replace = Path.replace

    def full_after_a(path, target):
        if Path(target).name in ("b.png", "c.png"):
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


def test_records_have_the_box_and_the_area(predictor):
    Job(["in"], "out").run(predictor)
    for record in records():
        salient = read_map(Path("out", record["output"])) > 127
        rows, columns = np.nonzero(salient)
        assert record["area"] == pytest.approx(salient.mean(), abs=0.03)
        assert record["box"] == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=3)


def test_with_nothing_to_draw_only_the_record_is_written(predictor, monkeypatch):
    Job(["in"], "out").run(predictor)
    monkeypatch.setattr(Format, "draw", lambda *_: None)
    monkeypatch.setattr("mmwxsod.apis.prediction.predictor.Prediction.box", None)
    for resume, written in ((True, 3), (True, 0), (False, 3)):
        summary = Job(["in"], "out", Format("blur")).run(predictor, resume)
        assert summary.written == len(summary.empty) == written
        assert [(record["output"], record["box"]) for record in records()] == [(None, None)] * 3
    assert not list(Path("out").rglob("*.png"))


def test_no_error_in_one_file_ends_the_job_and_no_media_file_is_passed_over(predictor, monkeypatch):
    def draw(self, predictor, prediction, *_):
        return self.render(prediction.saliency) if prediction.size != (67, 149) else 1 + "2"

    monkeypatch.setattr(Format, "draw", draw)
    Path("in/a.CR2").touch()
    raw, broken = Job(["in"], "out").run(predictor).failures
    assert "a.CR2" in raw and "b.png: TypeError" in broken
    assert [record["output"] for record in records()] == ["a.png", "deep/er/c.png"]


@pytest.mark.parametrize("lost", [None, "predictions.jsonl", ".predictions.names"])  # The first release wrote no names.
def test_inputs_of_one_name_keep_a_result_each(predictor, photos, lost):
    days = [f"day{number}" for number in range(3)]
    for day, photo in zip(days, photos, strict=False):
        write_image(f"{day}/IMG.jpg", photo)
        Job([day], "out").run(predictor)
        if lost:
            Path("out", lost).unlink()
    for day in reversed(days):
        assert Job([day], "out").run(predictor, resume=True).written == (lost == "predictions.jsonl")
    outputs = [record["output"] for record in sorted(records(), key=lambda record: record["input"])]
    assert outputs == ["IMG.png", "IMG.jpg.png", "IMG.jpg-2.png"] and len(list(Path("out").glob("*.png"))) == 3
    assert_right(predictor, "out", 3)


def test_a_result_is_replaced_only_when_it_is_known_to_be_this_inputs(predictor):
    Job(["in"], "out").run(predictor)
    Path("link").symlink_to("in")
    assert Job(["link"], "out").run(predictor).renamed == [] and len(records()) == 3
    Path("bare").mkdir()
    shutil.copy("out/a.png", "bare")
    assert Job(["in"], "bare").run(predictor).renamed == ["a.jpg.png"]


def during_a_run(predictor, monkeypatch, action):
    """What `action` returns when a run of `in` into `out` has started and written nothing."""
    returned, photos = [], Job._photos

    def first_act(*arguments):
        monkeypatch.setattr(Job, "_photos", photos)
        returned.append(action())
        photos(*arguments)

    monkeypatch.setattr(Job, "_photos", first_act)
    Job(["in"], "out").run(predictor)
    return returned[0]


@pytest.mark.parametrize(("inputs", "format"), [("in", "map"), ("in", "mask"), ("in/b.png", "map")])
def test_two_runs_never_write_the_same_results(predictor, monkeypatch, inputs, format):
    def second():
        with pytest.raises(MMWXSODError, match="Another run"):
            Job([inputs], "out", Format(format)).run(predictor)

    during_a_run(predictor, monkeypatch, second)
    assert_right(predictor, "out", 3)


def test_runs_on_other_files_share_a_folder(predictor, monkeypatch, photos):
    write_image("other/a.jpg", photos[5])
    second = Job(["other"], "out")
    assert [task.output for task in second.tasks] == ["a.png"]  # until the first run takes that name
    assert during_a_run(predictor, monkeypatch, lambda: second.run(predictor)).renamed == ["a.jpg.png"]
    assert_right(predictor, "out", 4)


def test_ranks_share_the_files_and_the_journal(predictor, monkeypatch, photos):
    def as_rank(rank):
        for name, value in {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2}.items():
            monkeypatch.setenv(name, str(value))

    def second_rank():
        Path("out/.partial-0.png").touch()
        Path("out/predictions.jsonl").write_text('{"version": 1, "inp')  # as if from a third, which was killed
        as_rank(1)
        with pytest.raises(MMWXSODError, match="Another run"):
            Job(["in"], "out", Format("mask")).run(predictor)
        return Job(["in"], "out").run(predictor)

    write_image("in/a.bmp", photos[4])
    as_rank(0)
    assert during_a_run(predictor, monkeypatch, second_rank).written == 2 and Path("out/.partial-0.png").exists()
    assert sorted(record["output"] for record in records()) == ["a.bmp.png", "a.jpg.png", "b.png", "deep/er/c.png"]
    assert_right(predictor, "out", 4)


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data.replace(b"\n", b",\n"),
        lambda data: data.rstrip(),
    ],
)
def test_a_journal_saved_by_an_editor_loses_nothing(predictor, resave):
    Job(["in/a.jpg", "in/b.png"], "out").run(predictor)
    journal = Path("out/predictions.jsonl")
    journal.write_bytes(resave(journal.read_bytes()))
    assert Job(["in"], "out").run(predictor, resume=True).skipped == 2
    assert_right(predictor, "out", 3)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.replace(b'"}', b'",}').rstrip(),
        lambda data: data.replace(b", ", b",, ", 1),
        lambda data: data.replace(b"\n", b""),
        lambda data: data[:40] + data,
        lambda data: data.decode().encode("utf-16"),
    ],
)
def test_a_spoilt_journal_is_refused_by_line(predictor, spoil):
    Job(["in"], "out").run(predictor)
    journal = Path("out/predictions.jsonl")
    journal.write_bytes(spoilt := spoil(journal.read_bytes()))
    with pytest.raises(MMWXSODError, match=r"Line 1 of .*predictions\.jsonl"):
        Job(["in"], "out").run(predictor)
    assert journal.read_bytes() == spoilt


def test_a_record_is_added_after_a_line_that_a_kill_cut_short():
    journal = Journal(Path())
    journal.path.write_text('{"version": 1, "inp')
    journal.add({"input": "a", "output": "b"})
    journal.flush()
    assert [entry.output for entry in journal.read()] == ["b"]


def test_a_folder_that_cannot_be_listed_is_named_and_ends_no_job(predictor, photos, tmp_path, monkeypatch):
    write_image(tmp_path / "drive/a.png", photos[0])
    (locked := tmp_path / "drive/lost+found").mkdir()
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scandir(locked / "no") if path == locked else scandir(path))
    summary = Job([tmp_path / "drive"], tmp_path / "out").run(predictor)
    assert summary.written == 1 and [str(locked) in failure for failure in summary.failures] == [True]
