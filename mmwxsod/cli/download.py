"""Fetch WXSOD, or unpack a copy that you have.

The counts are checked against Table 3 of the paper. If they differ, the files are kept and the exit status is 1.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", metavar="ARCHIVE", help="a zip, a tar or a folder (default: the Hugging Face Hub's copy)"
    )
    parser.add_argument("-o", "--out", default="data/WXSOD", help="where the splits go (default: %(default)s)")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.curation.download import check_counts, fetch_wxsod
    from mmwxsod.errors import MMWXSODError

    if not fetch_wxsod(args.out, args.source):
        print(f"{args.out} already holds a dataset, so nothing was written. To start afresh, choose another folder.")
    if differences := check_counts(args.out):
        raise MMWXSODError("\n  ".join([f"{args.out} differs from Table 3 of the paper:", *differences]))
    print(f"{args.out} holds WXSOD, and its counts are those of the paper's Table 3.")
    return 0
