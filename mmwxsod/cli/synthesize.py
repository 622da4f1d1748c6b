"""Build a dataset like WXSOD from clean images and their masks.

Scenes are split 7:3. A training scene gets two to five weathers, and a test scene gets one. To finish a run that was
stopped, give the same command again.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", metavar="IMAGES", help="a folder of clean photos")
    parser.add_argument("masks", metavar="MASKS", help="a folder with a mask of the same stem for each")
    parser.add_argument("-o", "--out", required=True, help="the folder to write train_sys/ and test_sys/ in")
    parser.add_argument("--seed", type=int, default=0, help="decides the split and the weather (default: 0)")
    parser.add_argument("--clean", action="store_true", help="the same scenes and split, without weather")
    parser.add_argument(
        "--workers", type=int, help="threads (default: one for each core, up to 8; fewer for huge photos)"
    )


def run(args: argparse.Namespace) -> int:
    from mmwxsod.runtime.threads import one_thread
    from mmwxsod.synthesis.builder import build_dataset
    from mmwxsod.utils.memory import reserve_little_if_capped

    reserve_little_if_capped()
    with one_thread():
        counts = build_dataset(args.images, args.masks, args.out, args.seed, args.clean, args.workers)
    print(f"{args.out} holds {' and '.join(f'{n.total():,} images in {split}' for split, n in counts.items())}.")
    return 0
