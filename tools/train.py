"""The same as `mmwxsod train`."""

import sys

from mmwxsod.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
