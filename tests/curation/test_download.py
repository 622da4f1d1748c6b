import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from mmwxsod.curation import archives, download
from mmwxsod.curation.download import check_counts, fetch_wxsod
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import SPLITS

FILES = {f"{split}/{kind}/1_fog.jpg": f"{split} {kind}".encode() * 40 for split in SPLITS for kind in ("input", "gt")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy of a WXSOD that has one image in each split."""
    monkeypatch.setattr(download, "TABLE_3", {split: {"fog": 1} for split in SPLITS})
    for name, data in {**FILES, "test_sys/gt/._1_fog.jpg": b"", "test_sys/gt/Thumbs.db": b""}.items():
        path = tmp_path / "copy/WXSDO_data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return tmp_path / "copy"


def unpacked(out):
    files = (path for path in out.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def test_table_3_adds_up_to_the_papers_totals():
    assert [sum(download.TABLE_3[split].values()) for split in SPLITS] == [12891, 1500, 554]


@pytest.mark.parametrize("form", ["folder", "zip", "tar", "gztar", "xztar", "a zip for each split", "both", "windows"])
def test_every_form_unpacks_alike(folder, tmp_path, form):
    source = folder
    if form == "a zip for each split":
        source = tmp_path / "zips"
        for split in SPLITS:
            shutil.make_archive(source / split, "zip", folder / "WXSDO_data" / split)
    elif form == "both":
        zipped(folder / "WXSOD.zip", FILES)
    elif form == "windows":
        source = zipped(tmp_path / "a.zip", {name.replace("/", "\\"): data for name, data in FILES.items()})
    elif form != "folder":
        source = shutil.make_archive(tmp_path / "WXSOD", form, folder)
    assert fetch_wxsod(tmp_path / "out", source)
    assert unpacked(tmp_path / "out") == FILES and check_counts(tmp_path / "out") == []


def test_the_hubs_copy_is_unpacked_and_then_removed(folder, tmp_path, monkeypatch):
    def snapshot(name, repo_type, local_dir):
        assert (name, repo_type) == ("C-water/WXSOD", "dataset")
        return Path(shutil.make_archive(local_dir / "WXSOD", "zip", folder)).parent

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: ["WXSOD.zip", "more.zip"])
    with pytest.raises(MMWXSODError, match=r"more\.zip did not arrive"):
        fetch_wxsod(tmp_path / "out")
    assert not (tmp_path / "out/test_sys").exists()
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: ["WXSOD.zip"])
    assert fetch_wxsod(tmp_path / "out")
    assert unpacked(tmp_path / "out") == FILES


def test_no_name_or_link_leaves_the_output(tmp_path):
    (tmp_path / "private.jpg").write_text("private")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name in ("../../test_sys/gt/a.jpg", f"{tmp_path}/test_sys/gt/b.jpg", "test_sys/gt/../../../../c.jpg"):
            tar.addfile(tarfile.TarInfo(name))
        link = tarfile.TarInfo("test_sys/gt/d.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.jpg")
        tar.addfile(link)
    fetch_wxsod(tmp_path / "x/y/out", tmp_path / "a.tar")
    assert set(unpacked(tmp_path)) == {"private.jpg", "a.tar", "x/y/out/test_sys/gt/a.jpg", "x/y/out/test_sys/gt/b.jpg"}


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_an_archive_that_is_cut_short_leaves_nothing(folder, tmp_path, form):
    source = Path(shutil.make_archive(tmp_path / "WXSOD", form, folder))
    data = source.read_bytes()
    source.write_bytes(data[: data.index(b"test_sys input") + 20 if form == "tar" else len(data) // 2])
    with pytest.raises(MMWXSODError, match=source.name):
        fetch_wxsod(tmp_path / "out", source)
    assert unpacked(tmp_path / "out") == {}


@pytest.mark.parametrize(
    ("files", "limit", "message"),
    [
        ({"data/train.parquet": b""}, None, "starts with data/train.parquet"),
        ({"a/test_sys/gt/1.jpg": b"1", "b/test_sys/gt/1.jpg": b"2"}, None, "two different files"),
        (FILES, (download, "MAX_FILES"), "over the limit"),
        (FILES, (download, "MAX_BYTES"), "over the limit"),
        (FILES, (archives, "MAX_FILE_BYTES"), "over the limit"),
    ],
)
def test_a_wrong_archive_is_refused(tmp_path, monkeypatch, files, limit, message):
    if limit:
        monkeypatch.setattr(*limit, 3)
    with pytest.raises(MMWXSODError, match=message):
        fetch_wxsod(tmp_path / "out", zipped(tmp_path / "a.zip", files))
    assert unpacked(tmp_path / "out") == {}


def test_a_dataset_already_there_is_left_alone_and_its_gaps_are_named(folder, tmp_path):
    out = folder / "WXSDO_data"
    (out / "test_sys/input/1_fog.jpg").rename(out / "test_sys/input/1_rain.jpg")
    before = unpacked(out)
    assert not fetch_wxsod(out, zipped(tmp_path / "a.zip", FILES))
    assert unpacked(out) == before
    assert check_counts(out) == [
        "test_sys has 0 fog (not 1), 1 rain (not 0).",
        "test_sys lacks the image or the mask of 1_fog, 1_rain.",
    ]
