"""Find the salient objects and the weather in photos, folders and video.

Each photo gives OUT/<stem>.png, each video OUT/<stem>.mp4 (.webm for a cutout), and both a line in
OUT/predictions.jsonl. Under torchrun, the ranks share the files.
"""

import argparse
import sys

from mmwxsod.cli._models import add_model_arguments, open_predictor
from mmwxsod.errors import MMWXSODError, name_some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="photos, videos, or folders of them")
    parser.add_argument("-o", "--out", required=True, help="the folder to write in")
    add_model_arguments(parser)
    parser.add_argument("--format", default="map", help="map (default), mask, cutout, crop, overlay, color or blur")
    parser.add_argument("--color", help="for overlay (default: red) and color (default: white): a name, or #rrggbb")
    parser.add_argument("--lossless", action="store_true", help="write videos as PNG frames in <stem>.mov")
    parser.add_argument("--resume", action="store_true", help="skip what is done, from the same file and settings")
    parser.add_argument("--camera", type=int, metavar="N", help="record from camera N until Ctrl-C, in place of INPUT")
    parser.add_argument("--frames", type=int, help="stop the camera after this many frames")
    parser.add_argument("--batch-size", type=int, help="default: 32 on a GPU; on a CPU, its cores, up to 8")
    parser.add_argument("--workers", type=int, help="threads to read, and as many to write (default: cores, up to 8)")


def run(args: argparse.Namespace) -> int:
    if bool(args.inputs) == (args.camera is not None):
        raise MMWXSODError("Give files or folders, or --camera, but not both.")
    if args.frames is not None and (args.inputs or args.frames < 1):
        raise MMWXSODError("--frames goes with --camera, and is at least 1.")
    from mmwxsod.apis.prediction.formats import Format
    from mmwxsod.apis.prediction.job import Job

    job = Job(args.inputs, args.out, Format(args.format, args.color), lossless=args.lossless)
    predictor = open_predictor(args, batch_size=args.batch_size, workers=args.workers)
    if args.camera is not None:
        print(f"Wrote {job.record(predictor, args.camera, args.frames)}.")
        return 0
    summary = job.run(predictor, args.resume)
    for failure in summary.failures:
        print(f"mmwxsod: {failure}", file=sys.stderr)
    if summary.empty:
        print(f"Nothing salient was found in {name_some(summary.empty, 5)}.")
    if summary.renamed:
        print(f"These have longer names, because the short one was taken: {name_some(summary.renamed, 5)}.")
    counts = {"written": summary.written, "already done": summary.skipped, "failed": len(summary.failures)}
    print(f"{args.out}: {', '.join(f'{n:,} {state}' for state, n in counts.items() if n or state == 'written')}.")
    return 1 if summary.failures else 0
