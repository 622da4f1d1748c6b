"""What the runner, the loops and the hook all need to know about a run."""

import copy
import os
from typing import Any

import cv2
import torch
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner

from mmwxsod.models.data_preprocessor import SaliencyDataPreProcessor
from mmwxsod.runtime.users_code import is_users, users_code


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


def users_hook(runner: Runner, mode: str | None = None) -> str | None:
    """The name of a hook that the user wrote. With a `mode`, such as `train`, only one that sees its iterations."""
    for hook in filter(is_users, runner.hooks):
        if mode is None or any(stage.endswith(f"_{mode}_iter") for stage in hook.get_triggered_stages()):
            return type(hook).__name__
    return None


def fit_loader(runner: Runner, loader: Any, mode: str) -> Any:
    """A data loader's config, fitted to this machine. Its `num_workers` is an upper limit."""
    if not isinstance(loader, dict):
        return loader
    loader = copy.deepcopy(loader)
    on_gpu = device_of(runner).type == "cuda"
    cores = cv2.getNumberOfCPUs() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    # On a CPU the network needs the cores, and is far slower than loading.
    loader["num_workers"] = min(loader.get("num_workers", 0), cores if on_gpu else cores // 4)
    # Workers that outlive an epoch would not see a hook change the dataset.
    persistent = loader.get("persistent_workers", mode == "train" and not users_hook(runner))
    loader["persistent_workers"] = persistent and loader["num_workers"] > 0
    if not loader["num_workers"]:
        loader.pop("prefetch_factor", None)
    loader.setdefault("pin_memory", on_gpu)
    has_views = any(isinstance(module, BaseTTAModel) for module in runner.model.modules())
    is_ours = type(bare_model(runner).data_preprocessor) is SaliencyDataPreProcessor and not has_views
    if is_fast(runner) and is_ours and not users_code(runner.model) and not users_hook(runner, mode):
        loader.setdefault("collate_fn", dict(type="saliency_collate"))
    return loader
