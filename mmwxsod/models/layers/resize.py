"""The one kind of resizing that the networks use."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def resize(x: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Bilinear, in the dtype of `x`: autocast would widen it, and every sum after it, to fp32."""
    with torch.autocast(x.device.type, enabled=False):
        return F.interpolate(x, tuple(size), mode="bilinear", align_corners=align_corners)
