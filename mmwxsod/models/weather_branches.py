"""Weather branches: the image and the saliency features in, the weather embedding G (B, C, h, w) out."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.layers.cnr import CNR, PooledBatchNorm
from mmwxsod.models.probe import probe, probe_image


@MODELS.register_module()
class WPMBranch(BaseModule):
    """The paper's weather branch: a second backbone, then the weather prediction module (WPM), equations 1 and 7.

    Args:
        backbone: The config of that backbone. Its last map is used.
        channels: The width of G.
        num_units: How many CNRs the WPM has.
        drop: Layers to take out of the backbone, for one that always builds more than is used.
    """

    def __init__(
        self, backbone: dict[str, Any], channels: int = 256, num_units: int = 3, drop: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.backbone = MODELS.build(backbone)
        for name in drop:
            setattr(self.backbone, name, nn.Identity())
        width = probe(self.backbone, probe_image())[-1].shape[1]
        self.wpm = nn.Sequential(*(CNR(channels if unit else width, channels) for unit in range(num_units)))

    def forward(self, image: Tensor, features: Sequence[Tensor]) -> Tensor:
        return self.wpm(self.backbone(image)[-1])


@MODELS.register_module()
class PooledBranch(BaseModule):
    """A weather branch with no second backbone: it reads each saliency level's channel means and deviations.

    Fine levels hold streaks, haze and exposure; the coarsest holds what the scene is, such as a wet street.

    Args:
        in_channels: The width of each feature map. `WFANet` measures it.
        channels: The width of G.
    """

    def __init__(self, in_channels: Sequence[int], channels: int = 96) -> None:
        super().__init__()
        width = 2 * sum(in_channels[:-1]) + in_channels[-1]
        self.embed = nn.Sequential(
            PooledBatchNorm(width), nn.Linear(width, channels), PooledBatchNorm(channels), nn.ReLU(inplace=True)
        )

    def forward(self, image: Tensor, features: Sequence[Tensor]) -> Tensor:
        means = [x.mean((2, 3), keepdim=True) for x in features]
        # The mean absolute deviation: unlike a variance, it is safe in half precision and at zero.
        deviations = [
            (x - mean).abs().mean((2, 3), keepdim=True) for x, mean in zip(features[:-1], means, strict=False)
        ]
        return self.embed(torch.cat(means + deviations, dim=1).flatten(1))[:, :, None, None]
