"""How much more memory this process may take."""

import math
import sys
from pathlib import Path


def spare_address_space() -> float:
    """The bytes left under `ulimit -v`, which schedulers of clusters often set. Infinite without it, or off Linux."""
    if sys.platform != "linux":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return math.inf
    return limit - int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
