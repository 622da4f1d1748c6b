"""A CNR as inference runs it: BatchNorm folded into the convolution, and the ReLU in the same kernel."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmwxsod.models.layers.onednn import suits_onednn


class ConvReLU(nn.Module):
    def __init__(self, conv: Any, norm: Any, mean: Tensor, var: Tensor) -> None:
        super().__init__()
        self.stride, self.padding = conv.stride, conv.padding
        self.weight, self.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, mean, var, norm.eps, norm.weight, norm.bias
        )
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        # In eager mode the bias and the ReLU would each be a pass over the map. A compiler merges them itself.
        if x.is_cuda and torch.version.cuda and not (torch.is_grad_enabled() or torch._dynamo.is_compiling()):
            return torch.cudnn_convolution_relu(x, self.weight, self.bias, self.stride, self.padding, (1, 1), 1)
        if suits_onednn(x):
            geometry = self.padding, self.stride, (1, 1), 1
            if self.packed is None:
                self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, x.shape)
            return torch.ops.mkldnn._convolution_pointwise(x, self.packed, self.bias, *geometry, "relu", [], "")
        return torch.conv2d(x, self.weight, self.bias, self.stride, self.padding).relu_()
