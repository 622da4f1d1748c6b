import pytest

from mmwxsod.cli import main

pytest.importorskip("onnxruntime")


@pytest.mark.parametrize(
    ("arguments", "cause"), [("-o model.pth", "must end in .onnx"), ("-o model.onnx --size 0 64", "sides from 32")]
)
def test_mistakes_are_named_and_write_nothing(tiny, arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "--model", tiny, *arguments.split()]) == 1
    assert cause in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_the_model_is_never_overwritten(tiny, capsys):
    assert main(["export", "--model", tiny, "-o", tiny]) == 1
    assert "never overwritten" in capsys.readouterr().err
