"""SeaNet: the top level's semantics locate the object in the middle levels, and the finest levels align their edges.

The top level is pooled into 5x5 kernels, with which each image convolves its own middle levels. The two finest levels
are sharpened by their edges, and a loss pulls those edges together, so it needs no edge labels. Each pair of levels
then exchanges channels by their correlation, and a decoder of separable convolutions joins the pairs.

Li et al., "Lightweight Salient Object Detection in Optical Remote-Sensing Images via Semantic Matching and Edge
Alignment", IEEE TGRS, 2023.
"""

from collections.abc import Sequence
from functools import partial

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.heads.corner_aligned_head import CornerAlignedHead, align
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig
from mmwxsod.models.layers.conv_norm import ConvNorm, separable
from mmwxsod.structures import Samples


class PReLU(nn.PReLU):
    """Torch's own kernel branches on each element, which on a CPU would take most of this network's time."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or torch._dynamo.is_compiling():
            return super().forward(x)
        negative = F.hardtanh(x, -torch.inf, 0)  # Its gradient is a far faster kernel than that of `clamp`.
        return x.addcmul(negative, (self.weight - 1).to(x.dtype)[:, None, None])


def separable_prelu(in_channels: int, out_channels: int, dilation: int = 1) -> nn.Sequential:
    acts = dict(act=partial(PReLU, out_channels), inner_act=partial(PReLU, in_channels))
    return separable(in_channels, out_channels, 3, 1, dilation, **acts)


class SemanticMatching(nn.Module):
    """Convolves each image's level, at three dilations, with depthwise kernels made from its top level.

    The official loop over a batch skips the first image, and its test has one image a batch. So the matching shapes
    the training, in which one image of each batch goes without it, and no prediction uses it.
    """

    def __init__(self, top_channels: int, channels: int, out_channels: int) -> None:
        super().__init__()
        self.compress = separable_prelu(top_channels, channels)
        self.mix = ConvNorm(channels, channels, 1, act=lambda: PReLU(channels))
        self.smooth = separable_prelu(channels, out_channels)

    def forward(self, x: Tensor, top: Tensor, size: Sequence[int]) -> Tensor:
        if self.training:
            kernels = F.adaptive_avg_pool2d(self.compress(top), 5).flatten(0, 1)[:, None]  # (B C, 1, 5, 5)
            planes = x.flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)  # The batch, as channels
            a, b, c = (F.conv2d(planes, kernels, padding=2 * d, dilation=d, groups=len(kernels)) for d in (1, 2, 3))
            matched = (a + b + c)[0].unflatten(0, x.shape[:2])
            x = torch.cat([x[:1], matched[1:]]).contiguous(memory_format=torch.channels_last)
        return self.smooth(align(self.mix(x), size))


class EdgeEnhancement(nn.Module):
    """Returns a level strengthened where it differs from its local mean, and that difference as its edges."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.smooth = separable_prelu(in_channels, channels)
        self.gate = ConvNorm(channels, channels, 1, bias=True, act=nn.Sigmoid)
        self.act = PReLU(channels)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.smooth(x)
        box = x.new_ones(x.shape[1], 1, 3, 3)  # On a CPU this is several times as fast as average pooling.
        edges = x - F.conv2d(x, box, padding=1, groups=len(box)) / 9
        return x.addcmul(x, self.gate(edges)), self.act(edges)


class ChannelCorrelation(nn.Module):
    """Adds to each channel of two maps those channels of the other that resemble it, and joins the maps."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.metric = nn.Parameter(torch.empty(channels, channels).uniform_(-1, 1) * channels**-0.5)
        self.refine = separable_prelu(channels, channels)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        pixels_a, pixels_b = a.flatten(2).transpose(1, 2), b.flatten(2).transpose(1, 2)  # (B, HW, C)
        with torch.autocast(a.device.type, enabled=False):  # Unscaled sums over all pixels, which a softmax reads
            affinity = b.flatten(2).float() @ pixels_a.float() @ self.metric.float().T  # (B, C of b, C of a)
        for_a = pixels_b @ affinity.softmax(1).to(b.dtype)
        for_b = pixels_a @ affinity.softmax(2).transpose(1, 2).to(a.dtype)
        sums = (x + y.transpose(1, 2).unflatten(2, x.shape[2:]) for x, y in ((a, for_a), (b, for_b)))
        return torch.cat([self.refine(x) for x in sums], 1)


class DecoderStage(nn.Module):
    def __init__(self, in_channels: int, channels: int, out_channels: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(separable_prelu(in_channels, channels), separable_prelu(channels, channels))
        self.fine = separable_prelu(channels, out_channels)
        self.score = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(out_channels, 1, 1))

    def forward(self, x: Tensor, size: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The features and their logits, both at `size`."""
        x = self.fine(align(self.coarse(x), size))
        return x, self.score(x)


@MODELS.register_module()
class SEANetHead(CornerAlignedHead):
    """SeaNet's matching, edge alignment and decoder, on five levels at strides 2 to 32. It has two side maps.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        edge_weight: What the mean squared difference of the two finest levels' edges is multiplied by.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by, finest first. The default is 1.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        edge_weight: float = 0.5,
        loss_decode: LossConfig = PAPER_LOSS,
        side_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(in_channels, loss_decode, side_weights)
        c1, c2, c3, c4, c5 = in_channels
        self.edge_weight = edge_weight
        self.match = nn.ModuleList(SemanticMatching(c5, width, c4) for width in (c3, c4))
        self.correlate_middle = ChannelCorrelation(c4)
        self.enhance = nn.ModuleList(EdgeEnhancement(width, c2) for width in (c1, c2))
        self.correlate_fine = ChannelCorrelation(c2)
        self.decode_top = DecoderStage(c5, c5, 2 * c4)
        self.decode_middle = DecoderStage(4 * c4, 2 * c4, 2 * c2)
        self.decode_fine = DecoderStage(4 * c2, 2 * c2, 2 * c2)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        f1, f2, f3, f4, f5 = features
        half, eighth = f1.shape[2:], f3.shape[2:]
        middle = self.correlate_middle(self.match[0](f3, f5, eighth), self.match[1](f4, f5, eighth))
        (f1, edges1), (f2, edges2) = self.enhance[0](f1), self.enhance[1](align(f2, half))
        x, side2 = self.decode_top(f5, eighth)
        x, side1 = self.decode_middle(torch.cat([x, middle], 1), half)
        _, z = self.decode_fine(torch.cat([x, self.correlate_fine(f1, f2)], 1), size)
        return {"saliency": z.float(), "side1": side1, "side2": side2, "edges1": edges1, "edges2": edges2}

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        misalignment = F.mse_loss(logits["edges1"].float(), logits["edges2"].float())
        return {**super().loss_by_feat(logits, data_samples), "loss_edge": self.edge_weight * misalignment}
