"""Attention as two matrix products, where that beats torch's fused kernel.

On a CPU without AMX the fused kernel runs bf16 at fp32's rate. Plain products go to oneDNN, and are 2.5 times as fast.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

SCORES_IN_CACHE = 2**22  # As many heads run at once as have this many scores. A larger head takes the fused kernel.


def fastest_attention(device: torch.device, dtype: torch.dtype | None) -> AbstractContextManager[Any]:
    """A context for any network. Activation checkpointing cannot use it, since that recomputes outside it."""
    if device.type != "cpu" or dtype != torch.bfloat16 or torch._dynamo.is_compiling():
        return nullcontext()
    return nullcontext() if getattr(torch.cpu, "_is_amx_tile_supported", bool)() else AttentionByProducts()


class AttentionByProducts(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is not F.scaled_dot_product_attention or not _is_plain(args, kwargs):
            return func(*args, **kwargs)
        queries, keys, _ = args  # (B, heads, tokens, C)
        heads = SCORES_IN_CACHE // (queries.shape[2] * keys.shape[2])
        groups = zip(*(x.flatten(0, 1).split(heads) for x in args), strict=True)
        outputs = [(q * q.shape[-1] ** -0.5 @ k.mT).softmax(-1) @ v for q, k, v in groups]
        return torch.cat(outputs).unflatten(0, queries.shape[:2])


def _is_plain(args: Sequence[Any], options: dict[str, Any]) -> bool:
    """No mask, dropout or scale, a key and a value for each head, and scores that fit."""
    return (
        len(args) == 3
        and not any(isinstance(option, Tensor) or option for option in options.values())
        and all(x.ndim == 4 and x.shape[:2] == args[0].shape[:2] for x in args)
        and 0 < args[0].shape[2] * args[1].shape[2] <= SCORES_IN_CACHE
    )
