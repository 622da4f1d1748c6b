"""What the saliency heads share: mmseg's head interface around one logit map."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.structures import IGNORE_INDEX, Batch

PAPER_LOSS = (dict(type="SaliencyBCELoss"), dict(type="SSIMLoss"), dict(type="SoftIoULoss"))
LossConfig = dict[str, Any] | Sequence[dict[str, Any]]


class SaliencyHead(BaseModule):
    """Subclasses give `logits`. To mmseg a head has two classes with logits `[0, z]`: it mishandles a single one."""

    num_classes = out_channels = 2
    align_corners = False
    stride: int  # of the finest level, to guess the input size when a stock segmentor does not give it

    def __init__(self, loss_decode: LossConfig) -> None:
        super().__init__()
        losses = [loss_decode] if isinstance(loss_decode, dict) else loss_decode
        self.loss_decode = nn.ModuleList(MODELS.build(loss) for loss in losses)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        """`saliency`, z (B, 1, H, W) at `size`, and any other map that the loss needs."""
        raise NotImplementedError

    @torch.compiler.disable  # Triton 3.6 crashes on the kernel that these fuse into. It would save 1% of a step.
    def losses(self, logits: dict[str, Tensor], masks: Tensor) -> dict[str, Tensor]:
        z = two_classes(logits["saliency"].float())
        return {str(loss.loss_name): loss(z, masks.long(), ignore_index=IGNORE_INDEX) for loss in self.loss_decode}

    def forward(self, features: Sequence[Tensor], size: Sequence[int] | None = None) -> Tensor:
        size = size or [self.stride * side for side in features[0].shape[2:]]
        return two_classes(self.logits(features, size)["saliency"])

    def loss(self, features: Sequence[Tensor], data_samples: Any, train_cfg: Any = None) -> dict[str, Tensor]:
        masks = Batch.of(data_samples).masks
        return self.losses(self.logits(features, masks.shape[1:]), masks)

    def predict(self, features: Sequence[Tensor], metas: Sequence[dict[str, Any]], test_cfg: Any = None) -> Tensor:
        sliding = isinstance(metas[0]["img_shape"], torch.Size)  # That is how mmseg marks a window.
        return self(
            features, metas[0]["img_shape"] if sliding else metas[0].get("pad_shape", metas[0]["img_shape"])[:2]
        )


def two_classes(z: Tensor) -> Tensor:
    """(B, 1, H, W) to `[0, z]`."""
    return z * torch.arange(2, dtype=z.dtype, device=z.device)[:, None, None]
