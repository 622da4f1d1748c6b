"""The device: precision, compiling, CUDA graphs and copies to the host. Training and inference share these."""

PRECISIONS = ("auto", "fp32", "bf16", "fp16")  # Here, since checking a flag should not import torch
