"""What the runner, the loops and the hook all need to know about a run."""

import copy
import os
from typing import Any

import cv2
import torch
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner

from mmwxsod.models.data_preprocessor import SaliencyDataPreProcessor


def is_fast(runner: Runner) -> bool:
    """`fp32 = True` in a config, or `--fp32`, turns off mixed precision, channels-last, fusion and graphs."""
    return not runner.cfg.get("fp32", False)


def bare_model(runner: Runner) -> Any:
    """The segmentor, without its distributed and test-time wrappers."""
    model = runner.model
    while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
        model = model.module
    return model


def device_of(runner: Runner) -> torch.device:
    return next(runner.model.parameters()).device


def fit_loader(runner: Runner, loader: Any, persistent: bool = False) -> Any:
    """A data loader's config, fitted to this machine. Its `num_workers` is an upper limit."""
    if not isinstance(loader, dict):
        return loader
    loader = copy.deepcopy(loader)
    on_gpu = device_of(runner).type == "cuda"
    cores = cv2.getNumberOfCPUs() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    # On a CPU the network needs the cores, and is far slower than loading.
    loader["num_workers"] = min(loader.get("num_workers", 0), cores if on_gpu else cores // 4)
    loader["persistent_workers"] = persistent and loader["num_workers"] > 0
    loader.setdefault("pin_memory", on_gpu)
    has_views = any(isinstance(module, BaseTTAModel) for module in runner.model.modules())
    if isinstance(bare_model(runner).data_preprocessor, SaliencyDataPreProcessor) and not has_views:
        loader.setdefault("collate_fn", dict(type="saliency_collate"))
    return loader
