"""The flags of the commands that load a trained model."""

import argparse
from typing import TYPE_CHECKING, Any

from mmwxsod.cli._startup import add_imports, import_plugin, starting
from mmwxsod.runtime import PRECISIONS

if TYPE_CHECKING:
    from mmwxsod import Predictor


def add_model_arguments(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    kinds = "lite, small, base, a checkpoint or an .onnx file" if runs else "lite, small, base or a checkpoint"
    parser.add_argument("-m", "--model", default="small", help=f"{kinds} (default: small)")
    parser.add_argument("--backbones", metavar="FOLDER", help="where the frozen backbone is, in place of the hub")
    add_imports(parser)
    if runs:
        add_device(parser)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="default: the device's fastest")


def open_predictor(args: argparse.Namespace, model: str | None = None, **options: Any) -> "Predictor":
    """The `Predictor` that the flags ask for, of `model` if given. torch is imported only if it needs that."""
    from PIL import Image

    from mmwxsod import Predictor

    # glibc keeps freed blocks under 32 MiB for each thread, so every reader would go on holding a photo's worth.
    Image.core.set_block_size(64 * 2**20)
    if args.imports:
        import_plugin(args)
    with starting():
        backbones = getattr(args, "backbones", None)
        return Predictor(model or args.model, args.device, args.precision, backbones=backbones, **options)
