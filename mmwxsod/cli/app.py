"""Serve a page to try the models on photos and in added weather, and an HTTP API for programs."""

import argparse
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

from mmwxsod.cli._models import add_model_arguments, open_predictor
from mmwxsod.errors import MMWXSODError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    text = "default: 127.0.0.1, this machine only. 0.0.0.0 lets in anyone who can reach it, with no password"
    parser.add_argument("--host", default="127.0.0.1", help=text)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise MMWXSODError("The page needs a web server: run `pip install 'fastapi>=0.170' python-multipart uvicorn`.")
    from mmwxsod.cli._page.chooser import Chooser
    from mmwxsod.cli._page.server import Server

    chooser = Chooser(args.model, partial(open_predictor, args))
    chooser.get(None)  # A wrong --model is named here, and the first visitor need not wait.
    server = Server(chooser, args.host, args.port)
    print(f"The page is at {server.url} until Ctrl-C.", flush=True)
    with suppress(KeyboardInterrupt):
        server.run()
    return 0
