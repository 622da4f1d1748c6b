import filecmp
import subprocess
import sys
import time

from mmwxsod.cli import main
from mmwxsod.synthesis.scenes import draw_scenes


def test_a_killed_run_resumes_to_the_bytes_of_a_whole_one(tmp_path, capsys):
    draw_scenes(tmp_path / "images", tmp_path / "masks", 60, 48)
    command = ["synthesize", str(tmp_path / "images"), str(tmp_path / "masks"), "--seed", "3", "-o"]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with subprocess.Popen([sys.executable, "-m", "mmwxsod", *command, killed, "--workers", "1"]) as process:
        while process.poll() is None and not list(killed.glob(".unfinished/train_sys/input/0*")):
            time.sleep(0.005)
        process.kill()
    assert not (killed / "train_sys").exists()
    (killed / ".unfinished/train_sys/gt/.partial-0.png").touch()

    assert main([*command, str(killed)]) == main([*command, str(whole)]) == 0
    assert "18 images in test_sys" in capsys.readouterr().out
    names = [{path.relative_to(out) for path in out.rglob("*") if path.is_file()} for out in (killed, whole)]
    assert names[0] == names[1]
    assert all(filecmp.cmp(killed / name, whole / name, shallow=False) for name in names[0] if name.name != ".lock")


def test_a_missing_mask_is_named(tmp_path, capsys):
    draw_scenes(tmp_path / "images", tmp_path / "masks", 3, 32)
    (tmp_path / "masks/00001.png").unlink()
    assert main(["synthesize", str(tmp_path / "images"), str(tmp_path / "masks"), "-o", str(tmp_path / "out")]) == 1
    assert "00001.png" in capsys.readouterr().err
