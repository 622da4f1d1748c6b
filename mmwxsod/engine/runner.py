"""mmengine's Runner, made to run one config on CPUs or GPUs, and to lose nothing."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import master_only
from mmengine.hooks import CheckpointHook
from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapperDict
from mmengine.runner import EpochBasedTrainLoop, Runner
from mmseg.registry import RUNNERS
from torch import nn

from mmwxsod.checkpoint.formats import read_checkpoint
from mmwxsod.checkpoint.loading import complete, load_weights
from mmwxsod.checkpoint.sources import locate
from mmwxsod.engine.distributed import check_gpus, distribute
from mmwxsod.engine.optimizers import adapt_state, fuse_adam, merge_groups
from mmwxsod.engine.resuming import check_resumable, schedule_of_this_run
from mmwxsod.engine.saving import save_checkpoint, saved_steps
from mmwxsod.engine.settings import bare_model, is_fast
from mmwxsod.errors import MMWXSODError
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.runtime.users_code import users_code
from mmwxsod.utils.locks import locked

_FAST_LOOPS = {"EpochBasedTrainLoop": "FastTrainLoop", "IterBasedTrainLoop": "FastIterTrainLoop"}


@RUNNERS.register_module()
class WXSODRunner(Runner):
    """A runner with the fast path, DDP on CPUs, and safe checkpoints. A config sets `runner_type = 'WXSODRunner'`.

    It takes the arguments of mmengine's `Runner`, and reads two more entries of the config: `fp32` turns the fast path
    off, and `load_skip` names parts that keep their initial weights when `load_from` is loaded.
    """

    optim_wrapper: Any
    param_schedulers: Any
    _resume: bool
    _load_from: str | None

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        check_gpus()
        if self.distributed and get_device() in ("cpu", "mps") and not torch.distributed.is_initialized():
            torch.distributed.init_process_group("gloo")  # mmengine's own set-up assumes a GPU.
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if is_fast(self) and not users_code(model):  # `view` fails on some channels-last tensors.
            model = model.to(memory_format=torch.channels_last)
        if not self.distributed or is_model_wrapper(model) or get_device() not in ("cpu", "mps", "cuda"):
            return super().wrap_model(model_wrapper_cfg, model)
        device = torch.device("cuda", torch.cuda.current_device()) if get_device() == "cuda" else torch.device("cpu")
        return distribute(model, model_wrapper_cfg, self.cfg, device)

    def build_train_loop(self, loop: Any) -> Any:
        """mmengine's own two loops become ours, which take the same arguments."""
        if isinstance(loop, dict) and isinstance(self._train_dataloader, dict):
            loop = dict(loop)
            if "type" not in loop and "by_epoch" in loop:
                loop["type"] = "EpochBasedTrainLoop" if loop.pop("by_epoch") else "IterBasedTrainLoop"
            loop["type"] = _FAST_LOOPS.get(loop["type"], loop["type"])
        return super().build_train_loop(loop)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(optim_wrapper)
        if built is not optim_wrapper and not isinstance(built, OptimWrapperDict):
            merge_groups(built.optimizer)
            if is_fast(self):
                fuse_adam(built.optimizer)
        return built

    def train(self) -> nn.Module:
        with locked(Path(self.work_dir)) if self.rank == 0 else nullcontext():
            self._choose_start()
            return super().train()

    def load_or_resume(self) -> None:
        super().load_or_resume()
        dumped, source = Path(self.work_dir, Path(self.cfg.filename or "").name), self.cfg.filename
        is_training = not isinstance(self._train_loop, dict | None)
        if is_training and not (source and dumped.exists() and dumped.samefile(source)):
            super().dump_config()

    def dump_config(self) -> None:
        """Left until a training has accepted its checkpoint, so that no test and no refused run replaces the config."""

    def load_checkpoint(self, filename: str | os.PathLike[str], *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Unlike mmengine's, it runs no code from the file, and the weights must fit. It also takes a shipped name."""
        path, model = locate(filename), bare_model(self)
        checkpoint = read_checkpoint(path)
        if self._resume:
            check_resumable(self, checkpoint, path)
            checkpoint["message_hub"]["runtime_info"].pop("cfg", None)
            if not isinstance(self.optim_wrapper, OptimWrapperDict):
                adapt_state(self.optim_wrapper.optimizer, checkpoint["optimizer"])
            self._place_in_epoch(checkpoint["meta"])
        complete(model, checkpoint)  # before the hooks, since EMAHook copies the weights from it
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_weights(model, checkpoint, path, self._parts_to_skip())
        self._has_loaded = True
        self.logger.info(f"Loaded {path}")
        return checkpoint

    def resume(self, *args: Any, **kwargs: Any) -> None:
        self._resume = True
        self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
        if self.param_schedulers is not None:
            self.param_schedulers = self.build_param_scheduler(self.param_schedulers)
        with schedule_of_this_run(self):
            super().resume(*args, **kwargs)

    @master_only
    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        file_client_args: Any = None,
        save_optimizer: bool = True,
        save_param_scheduler: bool = True,
        meta: dict[str, Any] | None = None,
        by_epoch: bool = True,
        backend_args: Any = None,
    ) -> None:
        """What the stock `CheckpointHook` calls, so its files are ours too."""
        if "://" in str(out_dir):
            raise MMWXSODError(f"Checkpoints are written to a folder, and {out_dir} is none.")
        meta = {"epoch": self.epoch + by_epoch, "iter": self.iter + (not by_epoch), **(meta or {})}
        save_checkpoint(self, Path(out_dir, filename), meta, save_optimizer, save_param_scheduler)

    def _choose_start(self) -> None:
        """Find the checkpoint to resume, and never mix a new run with an old one."""
        folder, templates = Path(self.work_dir), ["iter_{}.pth", "epoch_{}.pth"]
        for hook in (hook for hook in self.hooks if isinstance(hook, CheckpointHook)):
            templates.insert(0, hook.filename_tmpl)
            if hook.out_dir not in (None, self.work_dir):
                folder = Path(hook.out_dir, Path(self.work_dir).name)
        saved = next(filter(None, (saved_steps(folder, template) for template in templates)), {})
        if self._resume and self._load_from is None:
            if not saved:
                raise MMWXSODError(f"There is no checkpoint to resume in {folder}. Leave out --resume to start.")
            self._load_from = str(saved[max(saved)])
        elif not self._resume and (saved or any(folder.glob("best*.pth"))):
            raise MMWXSODError(
                f"{folder} holds another run's checkpoints. Pass --resume to go on, or another --work-dir."
            )
        if self._load_from is not None:
            locate(self._load_from)  # A wrong name need not wait for the dataset.

    def _place_in_epoch(self, meta: dict[str, Any]) -> None:
        """Tell the loop how much of its epoch is done. On another number of ranks, that epoch begins again."""
        if isinstance(self.train_loop, EpochBasedTrainLoop):
            start = meta["epoch"] * len(self.train_dataloader)
            if meta.get("world_size") != self.world_size or not 0 <= meta["iter"] - start <= len(self.train_dataloader):
                meta["iter"] = start
            self.train_loop.resumed_batches = meta["iter"] - start

    def _parts_to_skip(self) -> list[str]:
        """`load_skip` is for the start of a training. A resumed run and a test load every weight."""
        starts = not self._resume and not isinstance(self._train_loop, dict | None)
        parts = self.cfg.get("load_skip", ()) if starts else ()
        return [parts] if isinstance(parts, str) else list(parts)

    def _init_model_weights(self) -> None:
        """Download no pretrained backbone that a checkpoint is about to replace."""
        skipped = tuple(f"{part}." for part in self._parts_to_skip())
        for name, module in bare_model(self).named_modules() if self._load_from is not None else ():
            downloads = isinstance(module, TimmBackbone) or "Pretrained" in str(getattr(module, "init_cfg", ""))
            if name and downloads and not f"{name}.".startswith(skipped):
                module._is_init = True
        super()._init_model_weights()
