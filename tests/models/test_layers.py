import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from mmwxsod.models.layers import attention
from mmwxsod.models.layers.cnr import LevelBatchNorm, PooledBatchNorm
from mmwxsod.models.layers.lora import LoRALinear
from mmwxsod.models.layers.upsampled_conv import UpsampledConv

sizes = st.tuples(st.integers(1, 14), st.integers(1, 14))


@settings(max_examples=60)
@given(sizes, sizes, st.sampled_from([1, 3]), st.sampled_from([1, 3]), st.sampled_from(["bilinear", "bicubic"]))
def test_upsampled_conv_is_resize_then_conv(old, new, kernel, channels, mode):
    torch.manual_seed(0)
    conv = UpsampledConv(2, channels, kernel, mode).double()
    x = torch.randn(2, 2, *old, dtype=torch.double, requires_grad=True)
    (short,) = conv(x, [new])
    long = F.conv2d(F.interpolate(x, new, mode=mode), conv.weight, conv.bias, padding=kernel // 2)
    torch.testing.assert_close(short, long, atol=1e-12, rtol=0)
    direction, inputs = torch.randn_like(long), [x, *conv.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (short, long)), atol=1e-10, rtol=0)


@pytest.mark.parametrize("rows", [1, 3])
def test_level_batch_norm_is_one_batch_norm_or_one_for_each_level(rows):
    torch.manual_seed(0)
    ours, theirs = LevelBatchNorm(4, rows), [nn.BatchNorm2d(4) for _ in range(rows)]
    for training in (True, True, False):
        for level in range(3):
            x = torch.randn(2, 4, 5, 5) * (level + 1) + level
            torch.testing.assert_close(ours.train(training)(x, level), theirs[level % rows].train(training)(x))


def test_shared_statistics_load_into_every_level_but_not_the_reverse():
    shared, separate = LevelBatchNorm(2, 1), LevelBatchNorm(2, 4)
    shared.running_mean += 3
    separate.load_state_dict(shared.state_dict())
    assert separate.running_mean.tolist() == [[3, 3]] * 4
    with pytest.raises(RuntimeError, match="size mismatch"):
        shared.load_state_dict(separate.state_dict())


def test_pooled_batch_norm_trains_on_one_image():
    x = torch.tensor([[2.0, -1.0]])
    torch.testing.assert_close(PooledBatchNorm(2).train()(x), x)


def test_lora_starts_as_its_linear_and_merges_exactly():
    linear, x = nn.Linear(5, 3), torch.randn(4, 5)
    lora = LoRALinear(linear, rank=2)
    torch.testing.assert_close(lora(x), linear(x))
    nn.init.normal_(lora.lora_up)
    torch.testing.assert_close(lora.fused()(x), linear(x) + x @ lora.lora_down.T @ lora.lora_up.T)


@pytest.mark.parametrize(
    ("keys", "options", "by_products"),
    [
        ((2, 3, 7), {}, True),
        ((2, 3, 7), dict(attn_mask=None, dropout_p=0.0, is_causal=False), True),
        ((2, 3, 40), {}, False),  # too many scores
        ((2, 1, 7), {}, False),  # The heads share their keys, as in MobileNetV4.
        ((2, 3, 7), dict(is_causal=True), False),
        ((2, 3, 7), dict(attn_mask=torch.eye(5, 7, dtype=torch.double)), False),
    ],
)
def test_attention_by_products_is_torchs(keys, options, by_products, monkeypatch):
    monkeypatch.setattr(attention, "SCORES_IN_CACHE", 150)  # four of the six heads
    torch.manual_seed(0)
    inputs = [torch.randn(*shape, 4, dtype=torch.double, requires_grad=True) for shape in ((2, 3, 5), keys, keys)]
    theirs = F.scaled_dot_product_attention(*inputs, **options)
    with attention.AttentionByProducts():
        ours = F.scaled_dot_product_attention(*inputs, **options)
    assert (ours.grad_fn.name() != theirs.grad_fn.name()) == by_products
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (ours, theirs)))
