"""DC-Net: divide the task between two encoders, and conquer it with one decoder.

One encoder learns the object's contour, and the other where it lies, by painting the object on black. The decoder
joins their features at each level through ResASPP2, an atrous pyramid inside an atrous pyramid, which sees far without
losing resolution.

Jiayi Zhu, Xuebin Qin and Abdulmotaleb Elsaddik, "DC-Net: Divide-and-Conquer for Salient Object Detection", Pattern
Recognition, 2024.
"""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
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
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead, two_classes
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.dilated_conv import DilatedConv
from mmwxsod.models.layers.resize import resize
from mmwxsod.structures import Batch, Samples

Unit = partial(ConvNorm, bias=True, act=partial(nn.ReLU, inplace=True))


@MODELS.register_module()
class DCNetBackbone(TimmBackbone):
    """Two copies of a timm network that learn apart. Returns the image, then each level of both, joined.

    Args:
        model_name: timm's name for the network.
        fine_stem: Replace a ResNet's stem and pooling with one new 3x3 convolution, which doubles each level's
            resolution. It must be False for other networks.
        **kwargs: As for `TimmBackbone`, such as `pretrained` and `out_indices`.
    """

    def __init__(self, model_name: str, fine_stem: bool = True, **kwargs: Any) -> None:
        super().__init__(model_name, **kwargs)
        self.twin: Any = self._create(pretrained=False)
        if fine_stem and not hasattr(self.model, "maxpool"):
            raise MMWXSODError(f"{model_name} has no ResNet stem to replace. Set fine_stem=False in DCNetBackbone.")
        for encoder in (self.model, self.twin) if fine_stem else ():
            stem = nn.Conv2d(3, self.model.layer1[0].conv1.in_channels, 3, stride=2, padding=1)
            encoder.conv1 = nn.Sequential(OrderedDict(fine=stem))  # under a name that the pretrained weights lack
            encoder.bn1 = encoder.act1 = encoder.maxpool = nn.Identity()

    def load_pretrained(self) -> None:
        weights = self.pretrained_weights()
        for encoder in (self.model, self.twin):
            encoder.load_state_dict(weights, strict=False)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        pairs = zip(self.model(image), self.twin(image), strict=True)
        if getattr(self.model, "output_fmt", "NCHW") == "NHWC":
            return image, *(torch.cat(pair, 3).permute(0, 3, 1, 2) for pair in pairs)
        return image, *(torch.cat(pair, 1) for pair in pairs)


class Atrous(nn.Module):
    """Four convolutions of growing dilation, normalised together. Each gives a quarter of the channels."""

    def __init__(self, in_channels: int, channels: int, groups: int = 1) -> None:
        super().__init__()
        self.convs = nn.ModuleList(DilatedConv(in_channels, channels // 4, 3, 1, d, d, groups) for d in (1, 3, 5, 7))
        self.norm, self.groups = nn.BatchNorm2d(channels), groups

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """From one input for each dilation. The channels go by group first, then by dilation."""
        outputs = [conv(x).chunk(self.groups, 1) for conv, x in zip(self.convs, inputs, strict=True)]
        return self.norm(torch.cat([output[group] for group in range(self.groups) for output in outputs], 1)).relu_()


class ResASPP2(nn.Module):
    """A residual block in which each branch of an atrous pyramid passes through a pyramid of its own."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        width = out_channels // 2
        self.entry, self.narrow = Unit(in_channels, out_channels), Unit(out_channels, width)
        self.outer, self.inner = Atrous(width, width), Atrous(width, width, groups=4)
        self.join, self.exit = Atrous(width // 2, width), Unit(2 * width, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry(x)
        narrow = self.narrow(x)
        outer = self.outer([narrow] * 4)
        branches = zip(outer.chunk(4, 1), self.inner([outer] * 4).chunk(4, 1), strict=True)
        return x + self.exit(torch.cat([narrow, self.join([torch.cat(branch, 1) for branch in branches])], 1))


@MODELS.register_module()
class DCNetHead(SaliencyHead):
    """DC-Net's decoder, and the tasks of its two encoders. It reads `DCNetBackbone`, and trains on `AddContourBand`.

    Args:
        in_channels: The width of each of the backbone's maps. `WFANet` measures it.
        side_weights: For the decoder's coarser levels, finest first. The default is 1.
        loss_decode: The losses on each map that learns the mask.
    """

    stride = 1

    def __init__(
        self,
        in_channels: Sequence[int],
        side_weights: Sequence[float] | None = None,
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        joined = in_channels[1:]
        widths = [*(width // 2 for width in joined), joined[-1]]  # of the decoder; all but the last, of one encoder
        self.stages = nn.ModuleList(ResASPP2(widths[i + 1] + width, widths[i]) for i, width in enumerate(joined))
        self.bridge = ResASPP2(joined[-1], widths[-1])
        self.classify = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in widths)
        self.contour = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in widths[:-1])
        self.location = nn.ModuleList(nn.Conv2d(width, 3, 3, padding=1) for width in widths[:-1])

    def decode(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """The decoder's features, finest first."""
        path = [self.bridge(F.max_pool2d(levels[-1], 2, ceil_mode=True))]
        for stage, level in zip(reversed(self.stages), reversed(levels), strict=True):
            path.insert(0, stage(torch.cat([resize(path[0], level.shape[2:]), level], 1)))
        return path

    def forward(self, features: Sequence[Tensor], size: Sequence[int] | None = None) -> Tensor:
        """The final map alone: the twelve others serve only the loss."""
        return two_classes(
            resize(self.classify[0](self.decode(features[1:])[0]).float(), size or features[0].shape[2:])
        )

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        image, *levels = features
        final, *sides = (classify(x) for classify, x in zip(self.classify, self.decode(levels), strict=True))
        maps = {"saliency": resize(final.float(), size), **{f"side{i}": z for i, z in enumerate(sides, 1)}}
        for i, (first, second) in enumerate(level.chunk(2, 1) for level in levels):
            maps[f"contour{i + 1}"], maps[f"location{i + 1}"] = self.contour[i](first), self.location[i](second)
        return {**maps, "image": image}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        batch, image = Batch.of(data_samples), logits["image"].float()
        if "gt_edge_map" not in batch.extras:
            raise MMWXSODError("DCNetHead needs AddContourBand in the training pipeline, before PackSaliencyInputs.")
        masks, darkest = batch.masks[:, None], image.amin()
        known = (masks != IGNORE_INDEX).float()
        painted = (image - darkest) / (image.amax() - darkest).clamp(min=1e-6) * (masks == 1)
        losses = super().loss_by_feat(logits, batch)
        for task, target in (("contour", batch.extras["gt_edge_map"].float()), ("location", painted)):
            maps = (resize(z.float(), target.shape[2:]) for name, z in logits.items() if name.startswith(task))
            terms = [F.binary_cross_entropy_with_logits(z, target, known) for z in maps]
            losses[f"loss_{task}"] = torch.stack(terms).sum() / known.mean().clamp(min=1e-6)
        return losses


@TRANSFORMS.register_module()
class AddContourBand(BaseTransform):
    """Adds `gt_edge_map`: the part of the object under a line along its contour. It goes after all that move pixels.

    Args:
        thickness: The line's, in pixels. About half of it falls inside the object.
    """

    def __init__(self, thickness: int = 7) -> None:
        self.thickness = thickness

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        labels = results["gt_seg_map"]
        # Unlabelled pixels count as the object here, so that no contour runs along them inside it.
        contours, _ = cv2.findContours((labels > 0).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        line = cv2.drawContours(np.zeros(labels.shape, np.uint8), contours, -1, (1,), self.thickness)
        return {**results, "gt_edge_map": line * (labels == 1)}
