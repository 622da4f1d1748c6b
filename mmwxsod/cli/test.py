"""Score a checkpoint on a config's test set."""

import argparse

from mmwxsod.cli._runs import add_run_arguments, config_of, leave_group
from mmwxsod.taxonomy import SPLITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("checkpoint", help="a checkpoint file, or lite, small or base")
    parser.add_argument("--split", choices=SPLITS, help="the WXSOD split, in place of the config's")
    parser.add_argument("--out", help="save each map there as <stem>.png")
    parser.add_argument("--tta", action="store_true", help="average each image with its mirror image")
    parser.add_argument("--show", action="store_true", help="show each prediction in a window")
    parser.add_argument("--show-dir", help="save mmseg's painted predictions there")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds for each window of --show")


def run(args: argparse.Namespace) -> int:
    config = config_of(args)
    from mmwxsod.apis.run import test

    if args.show or args.show_dir:
        config.default_hooks.visualization = dict(
            type="SegVisualizationHook", draw=True, interval=1, show=args.show, wait_time=args.wait_time
        )
        config.test_dataloader.batch_size = 1  # The hook draws each batch's first image only.
        if args.show_dir:
            config.visualizer.update(name=args.show_dir, save_dir=args.show_dir)  # mmengine keeps one for each name.
    test(config, args.checkpoint, args.out, args.split, args.tta)
    leave_group()
    return 0
