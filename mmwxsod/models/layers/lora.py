"""Low-rank adaptation of a frozen Linear (Hu et al., 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class LoRALinear(nn.Module):
    """Takes over a Linear's parameters under their own names, so that pretrained weights still load."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.lora_down = nn.Parameter(torch.randn(rank, linear.in_features) * linear.in_features**-0.5)
        self.lora_up = nn.Parameter(torch.zeros(linear.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and torch.is_grad_enabled():  # A side path spares the whole matrix's gradient: a third of the work.
            return F.linear(x, self.weight, self.bias) + F.linear(F.linear(x, self.lora_down), self.lora_up)
        return F.linear(x, self._merged(), self.bias)  # On a GPU, thin products are bound by memory and save nothing.

    def fused(self) -> nn.Module:
        linear = nn.Linear(self.weight.shape[1], self.weight.shape[0], device="meta")
        linear.weight, linear.bias = nn.Parameter(self._merged()), self.bias
        return linear

    def _merged(self) -> Tensor:
        return self.weight + self.lora_up @ self.lora_down
