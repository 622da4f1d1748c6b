"""A convolution, BatchNorm and activation as inference runs them: folded, and with a ReLU in the same kernel."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights


class FoldedConv(nn.Module):
    """`act(norm(conv(x)))`, where the norm's statistics are `mean` and `var`. The default activation is ReLU."""

    def __init__(self, conv: Any, norm: Any, mean: Tensor, var: Tensor, act: nn.Module | None = None) -> None:
        super().__init__()
        self.stride, self.padding, self.dilation, self.groups = conv.stride, conv.padding, conv.dilation, conv.groups
        self.weight, self.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, mean, var, norm.eps, norm.weight, norm.bias
        )
        self.act = nn.ReLU(inplace=True) if act is None else act

    def forward(self, x: Tensor) -> Tensor:
        # In eager mode the bias and the ReLU would each be a pass over the map. A compiler merges them itself.
        geometry, is_relu = (self.stride, self.padding, self.dilation, self.groups), type(self.act) is nn.ReLU
        is_eager_cudnn = (
            x.is_cuda and torch.version.cuda and not (torch.is_grad_enabled() or torch._dynamo.is_compiling())
        )
        if is_eager_cudnn and is_relu and geometry[2:] == ((1, 1), 1):
            return torch.cudnn_convolution_relu(x, self.weight, self.bias, *geometry)
        return self.act(F.conv2d(x, self.weight, self.bias, *geometry))
