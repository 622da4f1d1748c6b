"""Global context for a convolutional backbone: what is salient depends on the whole scene."""

from collections.abc import Sequence

from mmengine.model import BaseModule
from mmseg.registry import MODELS
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from mmwxsod.models.layers.cnr import CNR


@MODELS.register_module()
class AttentionNeck(BaseModule):
    """Passes the coarsest level through transformer blocks, and the others through unchanged.

    Args:
        in_channels: The width of each feature map. `WFANet` measures it.
        channels: The width of the blocks, a multiple of 32.
        depth: How many blocks there are.
        mlp_ratio: The width of a block's MLP, in `channels`.
    """

    def __init__(self, in_channels: Sequence[int], channels: int = 192, depth: int = 3, mlp_ratio: float = 2) -> None:
        super().__init__()
        self.projection = CNR(in_channels[-1], channels, 1)
        # Zero padding tells a convolution where it is, so positions need no table and fit any size.
        self.position = nn.Conv2d(channels, channels, 5, padding=2, groups=channels)
        blocks = [Block(channels, channels // 32, mlp_ratio, qkv_bias=True) for _ in range(depth)]
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(channels))

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        x = self.projection(features[-1])
        tokens = self.blocks((x + self.position(x)).permute(0, 2, 3, 1).flatten(1, 2))  # (B, h w, C)
        return (*features[:-1], tokens.to(x.dtype).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2))
