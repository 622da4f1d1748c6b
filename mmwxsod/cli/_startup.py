"""Importing the OpenMMLab stack quickly, and the user's own modules."""

import argparse
import gc
import sys
from importlib import import_module

from mmwxsod.errors import MMWXSODError


def add_imports(parser: argparse.ArgumentParser) -> None:
    text = "a module that registers your own classes, installed or in this folder; repeat it for more"
    parser.add_argument("--import", dest="imports", action="append", default=[], metavar="MODULE", help=text)


def import_plugin(args: argparse.Namespace) -> None:
    """Register our components, then those of the modules in `--import`."""
    if "mmwxsod.plugin" not in sys.modules:
        gc.disable()  # It would spend over a second searching the new modules for garbage, on the way in and at exit.
        try:
            import_module("mmwxsod.plugin")
            gc.freeze()
        finally:
            gc.enable()
    for module in getattr(args, "imports", ()):
        if "" not in sys.path:
            sys.path.append("")  # the current folder, after all that is installed
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise MMWXSODError(f"Cannot import {module}: {error}.") from error
