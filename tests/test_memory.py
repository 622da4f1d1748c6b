import subprocess
import sys

import pytest

SCRIPT = """
import mmap, resource
from mmwxsod.utils.memory import spare_address_space
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
spare = int(spare_address_space())
mmap.mmap(-1, spare - 5_000_000).close()
try:
    mmap.mmap(-1, spare + 5_000_000)
except OSError:
    print("exact")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_spare_address_space_is_what_can_still_be_mapped():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "exact\n"
