"""Which floating-point type is fastest on a device."""

import torch

from mmwxsod.errors import MMWXSODError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bf16(device: torch.device) -> bool:
    """Elsewhere torch emulates bf16, more slowly than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def inference_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        return torch.bfloat16 if has_fast_bf16(device) else torch.float16 if device.type == "cuda" else torch.float32
    if precision not in DTYPES:
        raise MMWXSODError(f"The precision is auto, {', '.join(DTYPES)}, not {precision!r}.")
    return DTYPES[precision]
