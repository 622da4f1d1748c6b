"""GPONet: one stream finds the object and another its details, and each corrects the other.

Both streams are top-down pyramids in which gates decide how much of a level to keep, and how much to fill in from the
coarser one. At every level they then exchange features. The eight maps that result, four of the object and four of its
details, are weighted for each image and fused into one.

"GPONet: Two-Stream Gated Progressive Optimization Network for Salient Object Detection", github.com/antonie-z/GPONet.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmseg.registry import MODELS, TRANSFORMS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import IGNORE_INDEX
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.cnr import CNR, PooledBatchNorm
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.layers.upsampled_conv import UpsampledConv
from mmwxsod.structures import Batch, Samples


class GatedFusion(nn.Module):
    """Adds to a level what its own gate passes, and the coarser level's gated features where that gate is shut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate_above, self.gate, self.passed_above, self.passed, self.lacking = (
            CNR(channels, channels) for _ in range(5)
        )

    def forward(self, level: Tensor, above: Tensor) -> Tensor:
        above, gate = resize(above, level.shape[2:]), self.gate(level)
        above = self.passed_above(self.gate_above(above) * above)
        return level + self.passed(gate * level) + self.lacking((1 - gate) * above)


class Stream(nn.Module):
    """A top-down pyramid of gated fusions. Widths, inputs and outputs are all coarsest first."""

    def __init__(self, in_channels: Sequence[int], channels: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(CNR(width, channels, 1) for width in in_channels)
        self.outputs = nn.ModuleList(CNR(channels, channels) for _ in in_channels)
        self.fusions = nn.ModuleList(GatedFusion(channels) for _ in in_channels[1:])

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        levels = [lateral(x) for lateral, x in zip(self.laterals, features, strict=True)]
        for i, fusion in enumerate(self.fusions):
            levels[i + 1] = fusion(levels[i + 1], levels[i])
        return [output(x) for output, x in zip(self.outputs, levels, strict=True)]


class CrossGuidance(nn.Module):
    """Gives each stream a residual that is computed from both. Each list holds one layer for each stream."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter, self.offer, self.take, self.leave = (
            nn.ModuleList(CNR(inputs * channels, channels) for _ in range(2)) for inputs in (1, 1, 2, 1)
        )

    def forward(self, detail: Tensor, body: Tensor) -> list[Tensor]:
        streams = [self.enter[0](detail), self.enter[1](body)]
        both = torch.cat([offer(x) for offer, x in zip(self.offer, streams, strict=True)], dim=1)
        return [leave(x + take(both)) for x, take, leave in zip(streams, self.take, self.leave, strict=True)]


@MODELS.register_module()
class GPONetHead(SaliencyHead):
    """GPONet's two gated streams, and the fusion of their maps. To train, it needs `GenerateDetail` in the pipeline.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The width of both streams.
        fused_weight: What the losses of the final map are multiplied by.
        detail_weight: What the loss of each detail map is multiplied by.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by, finest first.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        fused_weight: float = 3.0,
        detail_weight: float = 3.0,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        self.fused_weight, self.detail_weight = fused_weight, detail_weight
        self.body, self.detail = (Stream(in_channels[::-1], channels) for _ in range(2))
        self.guidance = nn.ModuleList(CrossGuidance(channels) for _ in in_channels)
        self.names = [f"{kind}{i + 1}" for kind in ("side", "detail") for i in range(len(in_channels))]
        maps = len(self.names)
        self.weigh = nn.Sequential(nn.Linear(maps, 256), PooledBatchNorm(256), nn.ReLU(), nn.Linear(256, maps))
        self.classifiers = nn.ModuleList(UpsampledConv(channels, 1) for _ in self.names)
        self.fuse = nn.Conv2d(maps, 1, 3, padding=1)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        levels = zip(self.guidance, self.detail(features[::-1]), self.body(features[::-1]), strict=True)
        details, bodies = zip(*[guide(detail, body) for guide, detail, body in levels][::-1], strict=True)
        maps = [classify(x, [size])[0] for classify, x in zip(self.classifiers, bodies + details, strict=True)]
        stacked = torch.cat(maps, dim=1)  # (B, 2 levels, H, W)
        weights = self.weigh(stacked.mean((2, 3)))[:, :, None, None]
        return {"saliency": self.fuse(stacked * weights).float(), **dict(zip(self.names, maps, strict=True))}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        batch = Batch.of(data_samples)
        if "gt_detail_map" not in batch.extras:
            raise MMWXSODError("GPONetHead needs detail labels. Put GenerateDetail before PackSaliencyInputs.")
        losses = {
            name: loss if name.startswith("loss_side") else self.fused_weight * loss
            for name, loss in super().loss_by_feat(logits, batch).items()
        }
        target, known = batch.extras["gt_detail_map"].float(), batch.masks[:, None] != IGNORE_INDEX
        # Details are rare, so a pixel counts up to 6 times as much where it differs from its neighbours.
        weight = (1 + 5 * (F.avg_pool2d(target, 3, 1, 1) - target).abs()) * known / known.sum().clamp(min=1)
        for name in self.names[len(self.guidance) :]:
            loss = F.binary_cross_entropy_with_logits(logits[name].float(), target, weight, reduction="sum")
            losses[f"loss_{name}"] = self.detail_weight * loss
        return losses


@TRANSFORMS.register_module()
class GenerateDetail(BaseTransform):
    """Adds GPONet's `gt_detail_map`: 1 on the object's outline and on the Canny edges inside it, and 0 elsewhere.

    No later transform moves it, so put it after all that move the image.

    Args:
        thresholds: Canny's lower and upper threshold.
    """

    def __init__(self, thresholds: tuple[float, float] = (128, 300)) -> None:
        self.thresholds = thresholds

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        inside = (results["gt_seg_map"] == 1).astype(np.uint8)
        cut_out = cv2.GaussianBlur(results["img"] * inside[:, :, None], (3, 3), 0)
        outline, texture = (cv2.Canny(x, *self.thresholds) > 0 for x in (255 * inside, cut_out))
        return {**results, "gt_detail_map": (outline | texture).astype(np.float32)}
