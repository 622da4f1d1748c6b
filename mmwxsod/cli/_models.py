"""The flags of the commands that load a trained model."""

import argparse

from mmwxsod.cli._startup import add_imports


def add_model_arguments(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    parser.add_argument("-m", "--model", default="small", help="lite, small, base or a checkpoint (default: small)")
    parser.add_argument("--backbones", metavar="FOLDER", help="where the frozen backbone is, in place of the hub")
    add_imports(parser)
    if runs:
        add_device(parser)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    precisions = ("auto", "fp32", "bf16", "fp16")
    parser.add_argument("--precision", choices=precisions, default="auto", help="default: the device's fastest")
