import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mmwxsod.curation.audit import audit_dataset
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import encode_image, read_image, read_mask, write_image
from mmwxsod.synthesis.builder import build_dataset
from mmwxsod.synthesis.scenes import draw_scenes
from mmwxsod.synthesis.weather import weather_photo
from mmwxsod.utils.locks import locked


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def records(folder):
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()[1:]]


def sides(folder):
    return {record["source"]: record["image"].split("/")[0] for record in records(folder)}


def test_the_manifest_is_enough_to_make_each_file_again(sources, tmp_path):
    out = tmp_path / "out"
    counts = build_dataset(*sources, out)
    assert counts["test_sys"].total() == 3 and sum(count.total() for count in counts.values()) == len(records(out))
    assert set(contents(out)) == {"manifest.jsonl"} | {each[key] for each in records(out) for key in ("image", "mask")}
    for record in records(out):
        assert record["image"].endswith(f"/input/{record['source'][:-4]}_{record['weather']}.jpg")
        assert np.array_equal(read_mask(out / record["mask"]), read_mask(sources[1] / record["source_mask"]))
        recipe = record["weather"], record["severity"], record["seed"]
        again = weather_photo(read_image(sources[0] / record["source"]), *recipe)
        assert (out / record["image"]).read_bytes() == encode_image(again, ".jpg")
    audit = audit_dataset(out)
    assert not audit.faults and not audit.repeats


def test_the_bytes_depend_on_the_seed_and_not_on_the_workers(tmp_path):
    sources = tmp_path / "images", tmp_path / "masks"
    draw_scenes(*sources, 6, (211, 307))
    for name, seed, workers in (("a", 5, 1), ("b", 5, 3), ("c", 6, 3)):
        torch.set_num_threads(workers)
        build_dataset(*sources, tmp_path / name, seed, workers=workers)
        assert torch.get_num_threads() == workers
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert records(tmp_path / "a") != records(tmp_path / "c")


def test_clean_keeps_the_scenes_and_the_split(sources, tmp_path):
    build_dataset(*sources, tmp_path / "weather")
    assert build_dataset(*sources, tmp_path / "clean", clean=True) == dict(
        train_sys={"clean": 7}, test_sys={"clean": 3}
    )
    assert sides(tmp_path / "clean") == sides(tmp_path / "weather")


def test_a_repeated_photo_stays_on_one_side(sources, tmp_path):
    for index in range(5):
        (sources[0] / f"copy{index}.jpg").write_bytes(encode_image(read_image(sources[0] / f"{index:05}.png"), ".jpg"))
        shutil.copy(sources[1] / f"{index:05}.png", sources[1] / f"copy{index}.png")
    for seed in range(3):
        build_dataset(*sources, tmp_path / str(seed), seed, clean=True)
        side = sides(tmp_path / str(seed))
        assert all(side[f"copy{index}.jpg"] == side[f"{index:05}.png"] for index in range(5))


def test_a_full_disk_shows_no_half_dataset_and_the_run_resumes(sources, tmp_path, monkeypatch):
    room, write = iter(range(15)), Path.write_bytes

    def fill(path, data):
        if next(room, None) is None:
            write(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    with monkeypatch.context() as patch, pytest.raises(MMWXSODError, match="No space left"):
        patch.setattr(Path, "write_bytes", fill)
        build_dataset(*sources, tmp_path / "out")
    assert not list((tmp_path / "out").glob("*_sys"))
    build_dataset(*sources, tmp_path / "out")
    build_dataset(*sources, tmp_path / "whole")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_second_run_only_fills_gaps(sources, tmp_path):
    build_dataset(*sources, tmp_path / "out")
    before = contents(tmp_path / "out")
    gone, kept = sorted((tmp_path / "out/test_sys/input").iterdir())[:2]
    gone.unlink()
    written = kept.stat().st_mtime_ns
    build_dataset(*sources, tmp_path / "out")
    assert contents(tmp_path / "out") == before and kept.stat().st_mtime_ns == written


def test_runs_are_never_mixed(sources, tmp_path):
    out = tmp_path / "out"
    build_dataset(*sources, out, clean=True)
    before = contents(out)
    with pytest.raises(MMWXSODError, match="differs in: seed, clean"):
        build_dataset(*sources, out, seed=1)
    with locked(out), pytest.raises(MMWXSODError, match="Another run"):
        build_dataset(*sources, out, clean=True)
    write_image(sources[1] / "00004.png", 255 - read_mask(sources[1] / "00004.png"))
    with pytest.raises(MMWXSODError, match="differs in: sources"):
        build_dataset(*sources, out, clean=True)
    assert contents(out) == before
    (out / "manifest.jsonl").write_text("mine")
    with pytest.raises(MMWXSODError, match="not a manifest"):
        build_dataset(*sources, out)
    (out / "manifest.jsonl").unlink()
    with pytest.raises(MMWXSODError, match="no manifest"):
        build_dataset(*sources, out)


def test_every_bad_source_is_named_before_anything_is_written(sources, tmp_path):
    (sources[0] / "00002.png").write_bytes((sources[0] / "00002.png").read_bytes()[:900])
    write_image(sources[1] / "00007.png", np.full((5, 6), 255, np.uint8))
    with pytest.raises(MMWXSODError, match=r"(?s)00002\.png.*00007\.png is 6x5"):
        build_dataset(*sources, tmp_path / "out")
    assert not (tmp_path / "out").exists()
