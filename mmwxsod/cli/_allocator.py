"""Keeping freed memory for the next image.

glibc hands large freed blocks back to the kernel, which then zeroes them again page by page. For a network on a CPU
that is up to 40% of the time.
"""

import ctypes
import os
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_LARGEST_KEPT_BLOCK = 32 * 2**20  # glibc's own ceiling


@cache
def keep_freed_memory() -> None:
    """Let the process keep up to 2 GiB that it has freed, unless its user has tuned malloc."""
    tuned = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"} & os.environ.keys()
    if platform.libc_ver()[0] == "glibc" and not tuned:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)  # Setting either alone would pin the other at 128 KiB.
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
