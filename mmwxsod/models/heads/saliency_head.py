"""What the saliency heads share: mmseg's head interface around one logit map."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.images import IGNORE_INDEX
from mmwxsod.models.layers.resize import resize
from mmwxsod.structures import Batch, Samples

PAPER_LOSS = (dict(type="SaliencyBCELoss"), dict(type="SSIMLoss"), dict(type="SoftIoULoss"))
LossConfig = dict[str, Any] | Sequence[dict[str, Any]]


class SaliencyHead(BaseModule):
    """The base of the saliency heads. A subclass gives `logits`, and may add terms in `loss_by_feat`.

    To mmseg it has two classes with logits `[0, z]`, because mmseg mishandles a single one.

    Args:
        loss_decode: The config of a loss on the final map, or a list of them. Losses of one name are summed.
        side_weights: What the losses of each side map are multiplied by, in their order. The default is 1.
    """

    num_classes = out_channels = 2
    align_corners = False
    takes_weather = False  # Whether G follows the saliency features, where the model has a weather branch
    stride = 4  # of the finest level, to guess the input size when a stock segmentor does not give it

    def __init__(self, loss_decode: LossConfig = PAPER_LOSS, side_weights: Sequence[float] | None = None) -> None:
        super().__init__()
        self.side_weights = side_weights
        losses = [loss_decode] if isinstance(loss_decode, dict) else loss_decode
        self.loss_decode = nn.ModuleList(MODELS.build(loss) for loss in losses)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        """`saliency`, z (B, 1, H, W) at `size`, and any other map that the loss needs.

        Maps whose names start with `side`, of any size, learn the mask too: that is deep supervision.
        """
        raise NotImplementedError

    @torch.compiler.disable  # Triton 3.6 crashes on the kernel that these fuse into. It would save 1% of a step.
    def map_losses(self, z: Tensor, masks: Tensor) -> dict[str, Tensor]:
        """The terms of `loss_decode` for one map z (B, 1, H, W), against masks (B, H, W)."""
        seg_logits, masks = two_classes(z.float()), masks.long()
        losses: dict[str, Any] = {}
        for loss in self.loss_decode:
            name = str(loss.loss_name)
            losses[name] = losses.get(name, 0) + loss(seg_logits, masks, ignore_index=IGNORE_INDEX)
        return losses

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        """The losses for what `logits` returned. Each side map's are one term, such as `loss_side1`."""
        masks, sides = Batch.of(data_samples).masks, [name for name in logits if name.startswith("side")]
        losses = self.map_losses(logits["saliency"], masks)
        for name, weight in zip(sides, self.side_weights or [1] * len(sides), strict=True):
            terms = self.map_losses(resize(logits[name].float(), masks.shape[1:]), masks)
            losses[f"loss_{name}"] = weight * torch.stack(list(terms.values())).sum()
        return losses

    def forward(self, features: Sequence[Tensor], size: Sequence[int] | None = None) -> Tensor:
        size = size or [self.stride * side for side in features[0].shape[2:]]
        return two_classes(self.logits(features, size)["saliency"])

    def loss(self, features: Sequence[Tensor], data_samples: Samples, train_cfg: Any = None) -> dict[str, Tensor]:
        size = data_samples.shapes[0] if isinstance(data_samples, Batch) else data_samples[0].gt_sem_seg.shape
        return self.loss_by_feat(self.logits(features, size), data_samples)

    def predict(self, features: Sequence[Tensor], metas: Sequence[dict[str, Any]], test_cfg: Any = None) -> Tensor:
        sliding = isinstance(metas[0]["img_shape"], torch.Size)  # That is how mmseg marks a window.
        return self(
            features, metas[0]["img_shape"] if sliding else metas[0].get("pad_shape", metas[0]["img_shape"])[:2]
        )


def two_classes(z: Tensor) -> Tensor:
    """(B, 1, H, W) to `[0, z]`."""
    return z * torch.arange(2, dtype=z.dtype, device=z.device)[:, None, None]
