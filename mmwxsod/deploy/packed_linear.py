"""A Linear as inference runs it."""

import torch
from torch import Tensor, nn

from mmwxsod.models.layers.onednn import suits_onednn


class PackedLinear(nn.Linear):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.in_features, linear.out_features, device="meta")
        self.weight, self.bias = linear.weight, linear.bias
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if not suits_onednn(x):
            return super().forward(x)
        if self.packed is None:  # for as many rows as the first call has; any other number works too
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, x.numel() // self.in_features)
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
