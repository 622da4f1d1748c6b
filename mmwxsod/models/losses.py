"""The three parts of the paper's hybrid loss. Each works alone on any mmseg head with one or two output channels."""

from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.images import IGNORE_INDEX
from mmwxsod.structures import foreground_logit


class SaliencyLoss(nn.Module):
    """The base of the saliency losses, with mmseg's interface. It works in fp32, whatever the network's precision.

    Args:
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log. It must contain `loss` to be trained on.
    """

    default_name: str

    def __init__(self, loss_weight: float = 1.0, loss_name: str | None = None) -> None:
        super().__init__()
        self.loss_weight, self.loss_name = loss_weight, loss_name or self.default_name

    def forward(
        self,
        seg_logits: Tensor,
        masks: Tensor,
        weight: Tensor | None = None,
        ignore_index: int = IGNORE_INDEX,
        **_: Any,
    ) -> Tensor:
        """`seg_logits` (B, 1 or 2, H, W); `masks` (B, H, W) of 0, 1 and `ignore_index`; `weight` per pixel."""
        with torch.autocast(seg_logits.device.type, enabled=False):
            z = foreground_logit(seg_logits.to(torch.promote_types(seg_logits.dtype, torch.float32)))
            known = (masks != ignore_index).to(z.dtype)
            return self.loss_weight * self.compute(z, masks * known, known if weight is None else known * weight)

    def compute(self, z: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """All three are (B, H, W)."""
        raise NotImplementedError


def _weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum() / weight.sum().clamp(min=1e-6)


@MODELS.register_module()
class SaliencyBCELoss(SaliencyLoss):
    """Binary cross-entropy, averaged over the labelled pixels. It takes `loss_weight` and `loss_name`."""

    default_name = "loss_bce"

    def compute(self, z: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        return _weighted_mean(F.binary_cross_entropy_with_logits(z, target, reduction="none"), weight)


@MODELS.register_module()
class SoftIoULoss(SaliencyLoss):
    """1 - IoU of the probabilities, for each image. It takes `loss_weight` and `loss_name`."""

    default_name = "loss_iou"

    def compute(self, z: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        p = z.sigmoid()
        intersection, union, area = ((x * weight).sum((1, 2)) for x in (p * target, p + target - p * target, target))
        empty = area == 0  # One pixel of agreement settles 0/0, and leaves every other mask exact.
        return _weighted_mean(1 - (intersection + empty) / (union + empty), weight.amax((1, 2)) > 0)


@MODELS.register_module()
class SSIMLoss(SaliencyLoss):
    """1 - SSIM, with an 11x11 Gaussian window of sigma 1.5 and zero padding. It takes `loss_weight` and `loss_name`."""

    default_name = "loss_ssim"
    c1, c2 = 0.01**2, 0.03**2

    def compute(self, z: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        p = z.sigmoid() * (weight > 0)
        rows, columns = (_gaussian_band(side, z) for side in z.shape[1:])
        mean_p, mean_t, squares, product = (
            rows @ (x @ columns) for x in (p, target, p * p + target * target, p * target)
        )
        means_squared, means_product = mean_p * mean_p + mean_t * mean_t, mean_p * mean_t
        luminance = (2 * means_product + self.c1) / (means_squared + self.c1)
        structure = (2 * (product - means_product) + self.c2) / (squares - means_squared + self.c2)
        return _weighted_mean(1 - luminance * structure, weight)


def _gaussian_band(size: int, like: Tensor, radius: int = 5, sigma: float = 1.5) -> Tensor:
    """The blur along one axis as a matrix: a product is far faster than a one-channel convolution."""
    index = torch.arange(size, device=like.device, dtype=like.dtype)
    offsets, window = index[:, None] - index, torch.arange(-radius, radius + 1, device=like.device, dtype=like.dtype)
    gaussian, total = (torch.exp(-x.clamp(-radius, radius).square() / (2 * sigma**2)) for x in (offsets, window))
    return gaussian * (offsets.abs() <= radius) / total.sum()
