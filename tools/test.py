"""The same as `mmwxsod test`."""

import sys

from mmwxsod.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
