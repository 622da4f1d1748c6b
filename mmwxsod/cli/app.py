"""Serve a page on this machine to try a model: drop a photo, add weather, and see what it finds."""

import argparse

from mmwxsod.cli._models import add_model_arguments
from mmwxsod.cli._startup import import_plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")


def run(args: argparse.Namespace) -> int:
    import_plugin(args)
    from mmwxsod.apis.prediction.predictor import Predictor
    from mmwxsod.cli._page import serve

    page = serve(Predictor(args.model, args.device, args.precision, backbones=args.backbones), args.port)
    print(f"The page is at {page.local_url} until Ctrl-C.", flush=True)
    page.block_thread()
    return 0
