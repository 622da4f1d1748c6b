"""The one kind of resizing that the networks use."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def resize(x: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Bilinear, in the dtype of `x`: autocast would widen it, and every sum after it, to fp32."""
    if x.shape[1] == 1 and (torch.jit.is_tracing() or torch.onnx.is_in_onnx_export()):
        # OpenVINO resizes a lone channel ten times as slowly as it multiplies these.
        rows, columns = (
            interpolation_matrix(int(old), int(new), x, align_corners=align_corners).to(x.dtype)
            for old, new in zip(x.shape[2:], size, strict=True)
        )
        return rows @ x @ columns.T
    with torch.autocast(x.device.type, enabled=False):
        return F.interpolate(x, tuple(size), mode="bilinear", align_corners=align_corners)


def interpolation_matrix(
    old: int, new: int, like: Tensor, mode: str = "bilinear", align_corners: bool = False
) -> Tensor:
    """(new, old), in at least fp32: how much of each position along one side reaches each resized one."""
    index = torch.arange(old, device=like.device)
    identity = (index[:, None] == index).to(torch.promote_types(like.dtype, torch.float32))
    return F.interpolate(identity[None, None], (new, old), mode=mode, align_corners=align_corners)[0, 0]
