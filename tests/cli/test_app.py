import socket
import sys

import pytest

from mmwxsod.cli import main


def test_a_missing_web_server_names_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert main(["app"]) == 1
    assert "pip install 'fastapi" in capsys.readouterr().err


def test_it_listens_on_loopback_until_ctrl_c(monkeypatch, capsys):
    pytest.importorskip("fastapi")
    addresses = []

    def interrupted(server, sockets):
        with sockets[0] as listener:
            addresses.append(listener.getsockname())
        raise KeyboardInterrupt

    monkeypatch.setattr("uvicorn.Server.run", interrupted)
    assert main(["app", "--port", "0"]) == 0
    ((host, port),) = addresses
    assert host == "127.0.0.1" and f"http://127.0.0.1:{port} " in capsys.readouterr().out


def test_a_port_that_cannot_be_had_gets_advice_about_the_flag(capsys):
    pytest.importorskip("fastapi")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for port in (busy.getsockname()[1], 70000):
            assert main(["app", "--port", str(port)]) == 1
            message = capsys.readouterr().err
            assert str(port) in message and "--port" in message
