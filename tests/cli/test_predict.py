from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmwxsod.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("empty").mkdir()
    for name in ("in/a.jpg", "in/a.png", "in/b.jpg"):
        Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)).save(name)


def test_a_folder_then_the_same_with_a_bad_file(tiny, capsys):
    command = ["predict", "in", "-o", "out", "--model", tiny, "--format", "cutout", "--resume"]
    assert main(command) == 0
    assert "a.jpg.png, a.png.png.\nout: 3 written." in capsys.readouterr().out
    with Image.open("out/b.png") as cutout:
        assert (cutout.mode, cutout.size) == ("RGBA", (30, 20))
    Path("in/c.jpg").touch()
    assert main(command) == 1
    printed = capsys.readouterr()
    assert "c.jpg: it is empty" in printed.err and "0 written, 3 already done, 1 failed" in printed.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "or --camera"),
        ("in --frames 3", "goes with --camera"),
        ("nowhere", "nowhere does not exist"),
        ("empty", "holds no images"),
        ("in -o in/a.png", "must be a folder"),
        ("in --format jpeg", "one of map"),
        ("in --model huge", "one of lite"),
        ("in --model in/b.jpg", "b.jpg is damaged"),
    ],
)
def test_mistakes_are_named_and_write_nothing(arguments, cause, capsys):
    assert main(["predict", "-o", "out", *arguments.split()]) == 1
    assert cause in capsys.readouterr().err and not Path("out").exists()
