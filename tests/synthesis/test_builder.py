import errno
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

from mmwxsod.curation.audit import audit_dataset
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import encode_image, read_image, read_mask, write_image
from mmwxsod.synthesis import builder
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


def copy_scene(sources, index, mirrored):
    for folder, read, suffix in zip(sources, (read_image, read_mask), (".jpg", ".png"), strict=True):
        write_image(folder / f"copy{index}{suffix}", read(folder / f"{index:05}.png")[:, :: -1 if mirrored else 1])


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
        build_dataset(*sources, tmp_path / name, seed, workers=workers)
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
        copy_scene(sources, index, mirrored=index % 2)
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

    with monkeypatch.context() as full, pytest.raises(MMWXSODError, match="No space left"):
        full.setattr(Path, "write_bytes", fill)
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


def test_a_half_built_set_of_an_older_release_keeps_its_split_and_its_leaks_are_named(sources, tmp_path, caplog):
    for index in range(5):
        copy_scene(sources, index, mirrored=True)
    out = tmp_path / "out"
    with patch.multiple(builder, __version__="0.1.0", group_repeats=lambda prints: [[i] for i in range(len(prints))]):
        counts = build_dataset(*sources, out)
    whole, side = contents(out), sides(out)
    (out / ".unfinished").mkdir()
    for split in counts:
        for path in sorted((out / split / "input").iterdir())[::2]:
            path.unlink()
        (out / split).rename(out / ".unfinished" / split)

    assert build_dataset(*sources, out) == counts
    assert contents(out) == whole
    leaks = [f"{index:05}.png" for index in range(5) if side[f"{index:05}.png"] != side[f"copy{index}.jpg"]]
    assert leaks and f"copies of {', '.join(leaks)} in both splits" in caplog.text and "0.1.0" in caplog.text


@pytest.mark.parametrize(
    ("old", "new"), [('"test_sys/', '"../'), ('"weather": "clean"', '"weather": "hail"'), ("00003.png", "00004.png")]
)
def test_an_edited_manifest_is_refused(sources, tmp_path, old, new):
    build_dataset(*sources, tmp_path / "out", clean=True)
    manifest = tmp_path / "out/manifest.jsonl"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(MMWXSODError, match=r"manifest\.jsonl (is not a manifest|has lost its lines for 00003)"):
        build_dataset(*sources, tmp_path / "out", clean=True)


def test_building_leaves_torchs_threads_alone(sources, tmp_path):
    with patch.object(torch, "set_num_threads") as setter:
        build_dataset(*sources, tmp_path / "out")
    setter.assert_not_called()


@pytest.mark.parametrize(
    ("side", "message"), [(13_000, "160 megapixels"), (9_000, "81.0 megapixels and needs 1.74 GB")]
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_photo_too_large_is_refused_before_any_is_decoded(sources, tmp_path, side, message):
    (sources[0] / "00009.png").unlink()
    (sources[0] / "00009.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())
    capped = patch.multiple(builder, spare_address_space=lambda: 1.25e9, read_image=None, read_mask=None)
    with capped, pytest.raises(MMWXSODError, match=rf"00009\.pgm.*{message}"):
        build_dataset(*sources, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("spare", "workers"), [(np.inf, 8), (0.6e9, 2), (0.3e9, 1)])
def test_no_more_workers_read_or_write_than_fit(sources, tmp_path, spare, workers):
    capped = patch.object(builder, "spare_address_space", return_value=spare)
    with capped, patch.object(builder, "map_files", wraps=builder.map_files) as spy:
        build_dataset(*sources, tmp_path / "out", clean=True, workers=8)
    assert [call.args[2] for call in spy.call_args_list] == [workers, workers]


def test_a_photo_that_runs_out_of_memory_is_named(sources, tmp_path):
    starved = patch.object(builder, "read_image", side_effect=MemoryError)
    with starved, pytest.raises(MMWXSODError, match=r"too little memory to read .*00000\.png"):
        build_dataset(*sources, tmp_path / "out")
