"""Working under a cap on the address space."""

import ctypes
import math
import platform
import sys
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def spare_address_space() -> float:
    """The bytes left under `ulimit -v`, which schedulers of clusters often set. Infinite without it, or off Linux."""
    if sys.platform != "linux":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return math.inf
    return limit - int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def reserve_little_if_capped() -> None:
    """Stop glibc from reserving a heap for each thread, and from keeping large freed blocks. Only commands call it.

    Those take a few hundred megabytes, by chance more or less, which cost nothing unless the address space is capped.
    """
    if math.isfinite(spare_address_space()) and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)
