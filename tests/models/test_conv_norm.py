import pytest
import torch
from torch import nn
from torch.nn import functional as F

from mmwxsod.models.layers.conv_norm import ConvNorm


@pytest.mark.parametrize(("groups", "dilation", "size"), [(16, 2, (96, 96)), (16, 8, (96, 96)), (4, 6, (50, 71))])
def test_dilated_gradients_are_right_in_bf16_with_channels_last(groups, dilation, size):
    torch.manual_seed(0)
    conv = ConvNorm(16, 16, dilation=dilation, groups=groups, bias=True).conv
    x, above = torch.randn(2, 16, *size, requires_grad=True), torch.randn(2, 16, *size)
    plain = F.conv2d(x, conv.weight, conv.bias, 1, dilation, dilation, groups)
    expected = plain, *torch.autograd.grad(plain, (x, conv.weight), above)
    with torch.autocast("cpu"):
        y = conv.to(memory_format=torch.channels_last)(x.contiguous(memory_format=torch.channels_last))
    for found, wanted in zip((y, *torch.autograd.grad(y, (x, conv.weight), above)), expected, strict=True):
        assert (found - wanted).abs().max() < 0.02 * wanted.abs().max()


@pytest.mark.parametrize("act", [nn.ReLU, nn.SELU, None])
@pytest.mark.parametrize(("stride", "dilation"), [(2, 1), (1, 2), (1, 8)])
@torch.no_grad()
def test_folding_changes_nothing(stride, dilation, act):
    unit = ConvNorm(8, 8, 3, stride, dilation, groups=8, act=act)
    unit(torch.randn(2, 8, 20, 20) + 1)  # It moves the norm's statistics.
    folded = unit.eval().fused()
    for x in (torch.randn(1, 8, 20, 20), torch.randn(3, 8, 5, 33)):
        torch.testing.assert_close(folded(x), unit(x), atol=1e-5, rtol=1e-4)
