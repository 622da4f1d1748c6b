"""mmengine's Runner, made to run one config on CPUs or GPUs, and to lose nothing."""

import os
from pathlib import Path
from typing import Any

import torch
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.model.wrappers import MMDistributedDataParallel
from mmengine.runner import Runner
from mmseg.registry import RUNNERS
from torch import nn

from mmwxsod.checkpoint.formats import read_checkpoint
from mmwxsod.checkpoint.loading import load_weights
from mmwxsod.engine.checkpoint_hook import saved_epochs
from mmwxsod.engine.optimizers import match_layouts, speed_up
from mmwxsod.engine.settings import bare_model, is_fast
from mmwxsod.errors import MMWXSODError
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.runtime.allocator import keep_freed_memory
from mmwxsod.zoo import find_weights


@RUNNERS.register_module()
class WXSODRunner(Runner):
    """A config selects it with `runner_type = 'WXSODRunner'`."""

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        # mmengine's own set-up assumes a GPU.
        if self.distributed and not torch.cuda.is_available() and not torch.distributed.is_initialized():
            torch.distributed.init_process_group("gloo")
        if not is_fast(self):
            torch.backends.cudnn.allow_tf32 = False  # On by default, and not fp32.
        elif not torch.cuda.is_available():
            keep_freed_memory()
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if is_fast(self):
            model = model.to(memory_format=torch.channels_last)
        if not self.distributed or torch.cuda.is_available() or is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        unused = self.cfg.get("find_unused_parameters", False)
        return MMDistributedDataParallel(
            revert_sync_batchnorm(model), broadcast_buffers=False, find_unused_parameters=unused
        )

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(optim_wrapper)
        if built is not optim_wrapper and hasattr(built, "optimizer"):
            speed_up(built.optimizer, fuse=is_fast(self))
        return built

    def train(self) -> nn.Module:
        saved = saved_epochs(self.work_dir)
        if self._resume and self._load_from is None:
            if not saved:
                raise MMWXSODError(f"There is no checkpoint to resume in {self.work_dir}. Leave out --resume to start.")
            self._load_from: str | None = str(saved[-1])
        elif saved and not self._resume:
            raise MMWXSODError(
                f"{self.work_dir} holds another run's checkpoints. Pass --resume to go on, or another --work-dir."
            )
        if self._load_from is not None:
            find_weights(self._load_from)
        dumped, source = Path(self.work_dir, Path(self.cfg.filename or "").name), self.cfg.filename
        if not (source and dumped.exists() and dumped.samefile(source)):
            super().dump_config()
        return super().train()

    def dump_config(self) -> None:
        """Left to `train`. mmengine does it on construction, so a test would overwrite the training run's config."""

    def load_checkpoint(self, filename: str | os.PathLike[str], *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Unlike mmengine's, it runs no code from the file, and the weights must fit. It also takes a shipped name."""
        path = find_weights(filename)
        checkpoint = read_checkpoint(path)
        if self._resume and "optimizer" not in checkpoint:
            raise MMWXSODError(f"{path} holds weights but no training state. Use it as load_from, without --resume.")
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_weights(bare_model(self), checkpoint, path)
        self._has_loaded = True
        self.logger.info(f"Loaded {Path(path)}")
        return checkpoint

    def resume(self, *args: Any, **kwargs: Any) -> None:
        super().resume(*args, **kwargs)
        if hasattr(self.optim_wrapper, "optimizer"):
            match_layouts(self.optim_wrapper.optimizer)

    def _init_model_weights(self) -> None:
        """Download no pretrained backbone that a checkpoint is about to replace."""
        for module in self.model.modules() if self._load_from is not None else ():
            if isinstance(module, TimmBackbone) or getattr(module, "init_cfg", None):
                module._is_init = True
        super()._init_model_weights()
