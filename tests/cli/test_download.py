import zipfile

from mmwxsod.cli import main
from mmwxsod.curation import download
from mmwxsod.taxonomy import SPLITS


def test_the_counts_decide_the_status_and_the_files_are_kept(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("WXSOD.zip", "w") as archive:
        for name in (f"WXSOD_data/{split}/{kind}/1_fog.jpg" for split in SPLITS for kind in ("input", "gt")):
            archive.writestr(name, "")
    assert main(["download", "WXSOD.zip"]) == 1
    assert "1 fog (not 1,534)" in capsys.readouterr().err
    assert (tmp_path / "data/WXSOD/test_real/gt/1_fog.jpg").exists()

    monkeypatch.setattr(download, "TABLE_3", {split: {"fog": 1} for split in SPLITS})
    assert main(["download", "WXSOD.zip"]) == 0
    assert "nothing was written" in capsys.readouterr().out


def test_an_unreachable_hub_points_to_the_archive(tmp_path, capsys, monkeypatch):
    def unreachable(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.list_repo_files", unreachable)
    assert main(["download", "-o", str(tmp_path)]) == 1
    error = capsys.readouterr().err
    assert "no route" in error and "get the archive" in error
