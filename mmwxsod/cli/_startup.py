"""What a command may do and a library may not: tuning the process, and importing the user's own modules."""

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from mmwxsod.cli._allocator import keep_freed_memory
from mmwxsod.errors import MMWXSODError


def add_imports(parser: argparse.ArgumentParser) -> None:
    text = "a module that registers your own classes, installed or in this folder; repeat it for more"
    parser.add_argument("--import", dest="imports", action="append", default=[], metavar="MODULE", help=text)


def import_plugin(args: argparse.Namespace) -> None:
    """Register our components, then those of the modules in `--import`."""
    with starting():
        import_module("mmwxsod.plugin")
    for module in getattr(args, "imports", ()):
        if "" not in sys.path:
            sys.path.append("")  # the current folder, after all that is installed
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise MMWXSODError(f"Cannot import {module}: {error}.") from error


@contextmanager
def starting() -> Iterator[None]:
    """Around a step that may import the OpenMMLab stack. If it does, torch's memory is tuned for."""
    was_imported = "mmwxsod.plugin" in sys.modules
    gc.disable()  # It would spend over a second searching the new modules for garbage, on the way in and at exit.
    try:
        yield
    finally:
        gc.enable()
    if not was_imported and "mmwxsod.plugin" in sys.modules:
        gc.freeze()
        if not sys.modules["torch"].cuda.is_available():
            keep_freed_memory()
