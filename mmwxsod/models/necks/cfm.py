"""The cross fusion module (CFM), equations 9 and 10."""

from collections.abc import Sequence

from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.models.layers.cnr import CNR
from mmwxsod.models.layers.resize import resize


class Gate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.cnr1, self.cnr2 = CNR(channels, channels), CNR(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.cnr2(self.cnr1(x) * x)


@MODELS.register_module()
class CFMNeck(BaseModule):
    """WFANet's neck. It projects each level to F_i, sums `T_i = F_i + up(T_i+1) + gate(F_i)`, and returns `CNR(T_i)`.

    Args:
        in_channels: The width of each feature map. `WFANet` measures it.
        channels: The width of every output.
        gated: False drops the gates (Table 7, #3).
    """

    def __init__(self, in_channels: Sequence[int], channels: int = 256, gated: bool = True) -> None:
        super().__init__()
        self.projections = nn.ModuleList(CNR(width, channels, 1) for width in in_channels)
        self.gates = nn.ModuleList(Gate(channels) for _ in in_channels[:-1] if gated)
        self.outputs = nn.ModuleList(CNR(channels, channels) for _ in in_channels)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = [project(x) for project, x in zip(self.projections, features, strict=True)]
        for i in reversed(range(len(levels) - 1)):
            fused = levels[i] + resize(levels[i + 1], levels[i].shape[2:])
            levels[i] = fused + self.gates[i](levels[i]) if len(self.gates) else fused
        return tuple(output(x) for output, x in zip(self.outputs, levels, strict=True))
