"""Which device to run on, and which floating-point type is fastest there."""

import torch

from mmwxsod.errors import MMWXSODError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def choose_device(device: str | torch.device | None, local_rank: int = 0) -> torch.device:
    """By default a GPU if there is one, and under torchrun this process's own."""
    try:
        chosen = torch.device(device or default_device())
    except RuntimeError as error:
        raise MMWXSODError(f"The device is cpu, cuda or cuda:N, not {device!r}.") from error
    if chosen.type != "cuda":
        return chosen
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (chosen.index or 0) >= gpus:
        raise MMWXSODError(f"There is no {chosen}: torch sees {gpus} GPUs.")
    return torch.device("cuda", local_rank % gpus if chosen.index is None else chosen.index)


def has_fast_bf16(device: torch.device) -> bool:
    """Elsewhere torch emulates bf16, more slowly than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def inference_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        return torch.bfloat16 if has_fast_bf16(device) else torch.float16 if device.type == "cuda" else torch.float32
    return DTYPES[precision]
