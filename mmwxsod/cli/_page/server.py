"""Listening on a port, and serving the page there."""

import errno
import socket

import uvicorn

from mmwxsod.cli._page.chooser import Chooser
from mmwxsod.cli._page.routes import build_app
from mmwxsod.errors import MMWXSODError

PORTS = range(7860, 7960)


class Server:
    """Listens on `port`, or the first free one of `PORTS`. `run` answers until Ctrl-C or `stop`."""

    def __init__(self, chooser: Chooser, host: str, port: int | None) -> None:
        self._socket = _listen(host, port)
        address, port = self._socket.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._server = uvicorn.Server(uvicorn.Config(build_app(chooser), log_config=None))

    def run(self) -> None:
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(host: str, port: int | None) -> socket.socket:
    for number in PORTS if port is None else [port]:
        try:
            return socket.create_server((host, number), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise MMWXSODError(
                    f"Cannot listen on {host}, port {number}: {error}. Check --host and --port."
                ) from error
    raise MMWXSODError(f"Port {number} is in use. Choose another with --port, or stop the program that has it.")
