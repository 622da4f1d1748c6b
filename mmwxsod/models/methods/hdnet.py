"""HDNet: highlight the foreground of a dark image, then detect it.

A small network predicts a tone curve for each pixel, guided by a map of where it thinks the object is. No bright
image is needed to train it: it has Zero-DCE's reference-free losses, and the detector's gradient. The detector reads
the brightened image, and goes down its pyramid twice: first multiplying each level by its context, then adding the
levels under ever wider dilations.

"Low-Light Salient Object Detection by Learning to Highlight the Foreground Objects", github.com/Ylinyuan/HDNet.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig, SaliencyHead
from mmwxsod.models.layers.conv_norm import ConvNorm
from mmwxsod.models.layers.resize import resize
from mmwxsod.structures import Samples

Unit = partial(ConvNorm, bias=True, act=partial(nn.ReLU, inplace=True))


class Highlighter(nn.Module):
    """Seven convolutions at full resolution with mirrored skips, and the foreground attention in their middle."""

    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(width, channels, 3, padding=1) for width in (3, *[channels] * 3))
        self.up = nn.ModuleList(nn.Conv2d(2 * channels, channels, 3, padding=1) for _ in range(2))
        self.curve = nn.Conv2d(2 * channels, 3, 3, padding=1)
        self.evidence, self.attention = Unit(channels, channels), Unit(1, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps = [image]
        for conv in self.down:
            maps.append(conv(maps[-1]).relu_())
        attention = self.attention(self.evidence(maps[-1]).amax(1, keepdim=True)).sigmoid()
        x = maps.pop() * attention
        for conv in self.up:
            x = conv(torch.cat([maps.pop(), x], 1)).relu_()
        curve = self.curve(torch.cat([maps.pop(), x], 1)).tanh()
        return image + curve * (image.square() - image), curve, attention  # The curve keeps black and white fixed.


@MODELS.register_module()
class HDNetBackbone(TimmBackbone):
    """Brightens an RGB image in 0..1, and runs a timm network on the result.

    Four full-size maps precede that network's: the image, the brightened image, the curve and the attention.

    Args:
        model_name: timm's name for the network.
        **kwargs: As for `TimmBackbone`, such as `pretrained` and `out_indices`.
    """

    def __init__(self, model_name: str, **kwargs: Any) -> None:
        super().__init__(model_name, **kwargs)
        self.highlighter = Highlighter()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        bright, curve, attention = self.highlighter(image)
        return image, bright, curve, attention, *super().forward(bright)


class ContextFusion(nn.Module):
    """Keeps what a level and the context above it agree on. Returns the next context, and the new level."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.level, self.context, self.agreed = (Unit(channels, channels) for _ in range(3))
        self.mix = Unit(2 * channels, channels, 1, bias=False)

    def forward(self, level: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        context = resize(self.context(context), level.shape[2:])
        agreed = self.agreed(self.level(level) * context)
        mixed = self.mix(torch.cat([context, agreed], 1))
        return agreed + mixed, mixed


@MODELS.register_module()
class HDNetHead(SaliencyHead):
    """HDNet's detector, and the losses that train its highlighter. It reads what `HDNetBackbone` returns.

    Args:
        in_channels: The width of each of the backbone's maps. `WFANet` measures it.
        channels: The decoder's width.
        side_weights: For the three coarser levels, finest first, and then for the attention.
        loss_decode: The losses on each map that learns the mask.
    """

    stride = 1

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 64,
        side_weights: Sequence[float] = (1 / 2, 1 / 4, 1 / 8, 1 / 4),
        loss_decode: LossConfig = PAPER_LOSS,
    ) -> None:
        super().__init__(loss_decode, side_weights)
        self.init_cfg = dict(type="Kaiming", layer="Conv2d", mode="fan_in")
        unit = partial(Unit, channels, channels)
        # Each list is coarsest first, the order in which it runs.
        self.squeeze = nn.ModuleList(Unit(width, channels, 1) for width in reversed(in_channels[-4:]))
        self.fuse = nn.ModuleList(ContextFusion(channels) for _ in range(3))
        self.refine = nn.ModuleList(nn.Sequential(unit(), unit()) for _ in range(4))
        self.widen = nn.ModuleList(unit(dilation=dilation) for dilation in (1, 2, 5, 7))
        self.context = unit(dilation=5)
        self.classify = nn.ModuleList(nn.Conv2d(channels, 1, 3, padding=1) for _ in range(4))

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        image, bright, curve, attention, *pyramid = features
        levels = [squeeze(x) for squeeze, x in zip(self.squeeze, pyramid[::-1], strict=True)]
        context = levels[0] = self.context(levels[0])
        for i, fuse in enumerate(self.fuse, 1):
            context, levels[i] = fuse(levels[i], context)
        path: list[Tensor] = []
        for i, level in enumerate(levels):
            x = level + self.refine[i](level)
            x = self.widen[i](x + path[-1] if path else x)
            path.append(resize(x, levels[i + 1].shape[2:]) if i < 3 else x)
        final, *sides = [classify(x) for classify, x in zip(self.classify, path, strict=True)][::-1]
        sides.append(attention)  # It is a probability, yet the authors train it as a logit.
        maps = {"image": image, "bright": bright, "curve": curve}
        return {"saliency": resize(final.float(), size), **{f"side{i}": z for i, z in enumerate(sides, 1)}, **maps}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        image, bright, curve = (logits[name].float() for name in ("image", "bright", "curve"))
        return {**super().loss_by_feat(logits, data_samples), **brightening_losses(image, bright, curve)}


def brightening_losses(image: Tensor, bright: Tensor, curve: Tensor) -> dict[str, Tensor]:
    """Zero-DCE's four terms, weighted: a smooth curve, local contrast kept, grey on average, and well exposed."""
    grey, colour = bright.mean(1, keepdim=True), bright.mean((2, 3))
    gain = F.pad(F.avg_pool2d(grey - image.mean(1, keepdim=True), 4), (1, 1, 1, 1))
    neighbours = gain[..., 1:-1, :-2], gain[..., 1:-1, 2:], gain[..., :-2, 1:-1], gain[..., 2:, 1:-1]
    roughness = 2 * (curve.diff(dim=2).square().mean((0, 2, 3)) + curve.diff(dim=3).square().mean((0, 2, 3))).sum()
    # A norm has a gradient at 0, which a black image reaches, and the root of a sum has none.
    cast = torch.linalg.vector_norm((colour - colour.roll(1, 1)).square(), dim=1)
    return {
        "loss_smoothness": 20 * roughness,
        "loss_contrast": (torch.stack(neighbours) - gain[..., 1:-1, 1:-1]).square().sum(0).mean(),
        "loss_colour": 5 * cast.mean(),
        "loss_exposure": 10 * (F.avg_pool2d(grey, 16) - 0.6).square().mean(),
    }
