import sys

from mmwxsod.cli import main


def test_a_missing_gradio_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    monkeypatch.delitem(sys.modules, "mmwxsod.cli._page", raising=False)
    assert main(["app"]) == 1
    assert "gradio>=6" in capsys.readouterr().err
