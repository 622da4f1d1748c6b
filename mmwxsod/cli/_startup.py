"""Importing the OpenMMLab stack quickly."""

import gc
import sys
from importlib import import_module


def import_plugin() -> None:
    """The collector would spend over a second searching the new modules for garbage, on the way in and at exit."""
    if "mmwxsod.plugin" not in sys.modules:
        gc.disable()
        try:
            import_module("mmwxsod.plugin")
            gc.freeze()
        finally:
            gc.enable()
