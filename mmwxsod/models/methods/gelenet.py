"""GeleNet: a transformer sees the whole image, and light modules then restore what is local.

The finest level passes convolutions along lines, for objects of any orientation. It and the coarsest level are scaled
by spatial attention from shuffled groups of channels. The two middle levels share one self-attention, with their sum
as the query and their product as the key. A partial decoder multiplies the three results from the top down.

Li et al., "Salient Object Detection in Optical Remote Sensing Images Driven by Transformer", IEEE TIP, 2023.
"""

from collections.abc import Sequence
from functools import partial

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.heads.corner_aligned_head import CornerAlignedHead, align
from mmwxsod.models.heads.saliency_head import PAPER_LOSS, LossConfig
from mmwxsod.models.layers.attention_gates import SpatialGate
from mmwxsod.models.layers.conv_norm import ConvNorm

linear_conv = partial(ConvNorm, act=None)  # The official unit applies no activation.


class DirectionalConv(nn.Module):
    """Four convolutions along lines of five pixels, run as one 5x5 convolution that is zero off those lines."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        shapes = (1, 5), (5, 1), (5, 1), (1, 5)
        self.lines = nn.ModuleList(nn.Conv2d(channels, channels // 4, shape) for shape in shapes)

    def forward(self, x: Tensor) -> Tensor:
        weights, biases = zip(*((line.weight, line.bias) for line in self.lines), strict=True)
        row, column, downward, upward = weights
        # The paper draws both diagonals. The official shears give the rising one twice, read from either end.
        rising = torch.eye(5, dtype=row.dtype, device=row.device).flip(0)
        kernels = [F.pad(row, (0, 0, 2, 2)), F.pad(column, (2, 2)), downward * rising, upward * rising]
        return F.conv2d(x, torch.cat(kernels), torch.cat(biases), padding=2)


class ShuffledAttention(nn.Module):
    """SWSAM: four groups of shuffled channels each propose a spatial attention, and learnt weights blend these."""

    def __init__(self) -> None:
        super().__init__()
        self.votes = nn.Parameter(torch.ones(4))
        self.gate = SpatialGate()
        self.smooth = linear_conv(1, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1).unflatten(3, (4, -1)).transpose(-2, -1).flatten(3).permute(0, 3, 1, 2)
        proposals = torch.cat([self.gate(group) for group in x.chunk(4, 1)], 1).sigmoid()  # (B, 4, H, W)
        blend = (proposals * self.votes.softmax(0)[:, None, None]).sum(1, keepdim=True)
        return x * (1 + self.smooth(blend).sigmoid())


class KnowledgeTransfer(nn.Module):
    """KTM: where two levels agree decides how each gathers context from the whole map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gains = nn.ParameterList(torch.zeros(1) for _ in range(2))
        self.query, self.key = (nn.Conv2d(channels, channels // 2, 1) for _ in range(2))
        self.values = nn.ModuleList(nn.Conv2d(channels, channels, 1) for _ in range(2))
        self.refine = nn.ModuleList(
            nn.Sequential(ConvNorm(channels, channels), nn.Dropout2d(0.1), nn.Conv2d(channels, channels, 1))
            for _ in range(2)
        )
        self.merge = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(channels, channels, 1))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        maps = self.query(a + b), self.key(a * b), torch.cat([self.values[0](a), self.values[1](b)], 1)
        query, key, value = (x.flatten(2).transpose(1, 2)[:, None] for x in maps)  # (B, 1, HW, C)
        context = F.scaled_dot_product_attention(query, key, value, scale=1.0)
        contexts = context[:, 0].transpose(1, 2).unflatten(2, a.shape[2:]).chunk(2, 1)
        a, b = (self.refine[i](x + self.gains[i] * contexts[i]) for i, x in enumerate((a, b)))
        return self.merge(a + b)


@MODELS.register_module()
class GeleNetHead(CornerAlignedHead):
    """GeleNet's attention modules and partial decoder, on four levels at strides 4 to 32. It has no side maps.

    Args:
        in_channels: The width of each feature map, finest first. `WFANet` measures it.
        channels: The width that every level is brought to, a multiple of 4.
        loss_decode: The losses on the final map.
    """

    levels = stride = 4

    def __init__(self, in_channels: Sequence[int], channels: int = 32, loss_decode: LossConfig = PAPER_LOSS) -> None:
        super().__init__(in_channels, loss_decode)
        self.reduce = nn.ModuleList(
            linear_conv(width, channels, stride=stride) for width, stride in zip(in_channels, (1, 2, 1, 1), strict=True)
        )
        self.locate = ShuffledAttention()
        self.detail = nn.Sequential(DirectionalConv(channels), ShuffledAttention())
        self.transfer = KnowledgeTransfer(channels)
        self.top_gates_middle, self.top_gates_fine, self.middle_gates_fine, self.top_joins_middle = (
            linear_conv(channels, channels) for _ in range(4)
        )
        self.middle_joins_fine, self.merge_middle = (linear_conv(2 * channels, 2 * channels) for _ in range(2))
        self.merge_fine = nn.Sequential(*(linear_conv(3 * channels, 3 * channels) for _ in range(2)))
        self.score = nn.Conv2d(3 * channels, 1, 1)

    def logits(self, features: Sequence[Tensor], size: Sequence[int]) -> dict[str, Tensor]:
        def to_fine(x: Tensor) -> Tensor:  # Two doublings, which are smoother than one step of four
            return align(align(x, features[1].shape[2:]), features[0].shape[2:])

        f1, f2, f3, f4 = (reduce(x) for reduce, x in zip(self.reduce, features, strict=True))
        fine, middle, top = self.detail(f1), self.transfer(f2, f3), align(self.locate(f4), f3.shape[2:])
        fine = self.top_gates_fine(to_fine(top)) * self.middle_gates_fine(to_fine(middle)) * fine
        middle = self.merge_middle(torch.cat([self.top_gates_middle(top) * middle, self.top_joins_middle(top)], 1))
        fine = self.merge_fine(torch.cat([fine, self.middle_joins_fine(to_fine(middle))], 1))
        return {"saliency": align(self.score(fine).float(), size)}
