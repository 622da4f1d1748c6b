"""When inference may call oneDNN's own operators, as torch's compiler does.

They take weights that were packed once, where `linear` and `conv2d` pack them on every call. And `linear` sends fp32 to
MKL, which on AMD's CPUs is half as fast. `torch.backends.mkldnn.enabled = False` turns them off.
"""

from functools import cache

import torch
from torch import Tensor


def suits_onednn(x: Tensor) -> bool:
    """They have no gradients, and no exporter knows them."""
    if not x.is_cpu or torch._dynamo.is_compiling() or torch.jit.is_tracing() or torch.is_grad_enabled():
        return False
    return bool(torch.backends.mkldnn.enabled) and x.dtype in _dtypes()


@cache
def _dtypes() -> tuple[torch.dtype, ...]:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return ()
    return (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)
