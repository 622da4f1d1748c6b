"""`python -m mmwxsod`, which is also how torchrun starts it."""

import sys

from mmwxsod.cli import main

if __name__ == "__main__":
    sys.exit(main())
