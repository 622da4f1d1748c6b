"""Write a model as ONNX, and check it against torch.

It takes RGB uint8 `pixels` (batch, H, W, 3), and gives the probabilities `saliency` (batch, H, W) and, where the model
has them, `weather` (batch, classes) and `severity` (batch).
"""

import argparse

from mmwxsod.cli._models import add_model_arguments
from mmwxsod.cli._startup import import_plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--out", required=True, help="the .onnx file to write")
    add_model_arguments(parser, runs=False)
    parser.add_argument("--size", type=int, nargs=2, metavar=("H", "W"), help="default: the size it was tested at")
    text = "quantise it, with half of the photos in this folder to calibrate and half to check"
    parser.add_argument("--int8", metavar="PHOTOS", help=text)


def run(args: argparse.Namespace) -> int:
    import_plugin(args)
    from mmwxsod.deploy.onnx_export import export_onnx

    difference = export_onnx(args.model, args.out, args.size, args.backbones, args.int8)
    if args.int8 is not None:
        print(f"Wrote {args.out}. On photos held out, its maps differ from fp32's by {difference:.1%} of the object.")
    else:
        print(f"Wrote {args.out}. Under ONNX Runtime, its outputs are within {difference:.0e} of torch's.")
    return 0
