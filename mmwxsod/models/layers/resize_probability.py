"""Resizing a logit map for the networks that upsample after their sigmoid."""

from collections.abc import Sequence

from torch import Tensor

from mmwxsod.models.layers.resize import resize


def resize_probability(z: Tensor, size: Sequence[int]) -> Tensor:
    """The fp32 logit of `sigmoid(z)` resized with aligned corners.

    p and 1 - p are resized apart, since a confident p rounds to 1 and would lose its gradient.
    """
    z = z.float().clamp(-80, 80)  # Neither underflows.
    p, q = (resize(each.sigmoid(), size, align_corners=True) for each in (z, -z))
    return p.log() - q.log()
