"""A Linear that runs as a 1x1 convolution on CPUs.

torch sends fp32 matrix products to MKL, which on AMD's CPUs is half as fast as oneDNN, where convolutions go.
"""

import torch
from torch import Tensor, nn


class PointwiseLinear(nn.Linear):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.in_features, linear.out_features, device="meta")
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or torch._dynamo.is_compiling():
            return super().forward(x)
        row = x.reshape(1, 1, -1, self.in_features).permute(0, 3, 1, 2)  # channels-last (1, C, 1, tokens)
        y = torch.conv2d(row, self.weight[:, :, None, None], self.bias)
        return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.out_features)
