"""Validation and testing on the same fast path as prediction."""

import copy
from typing import Any

from mmengine.runner import Runner, TestLoop, ValLoop
from mmseg.registry import LOOPS

from mmwxsod.deploy.fold import fold, why_not_fold
from mmwxsod.engine.settings import bare_model, device_of, fit_loader, is_fast, users_hook
from mmwxsod.runtime.compiling import accelerate, repays_compiling
from mmwxsod.runtime.precision import inference_dtype


class _FastEvaluation:
    """What the two loops share."""

    mode: str
    runner: Runner
    dataloader: Any
    fp16: bool

    def __init__(self, runner: Runner, dataloader: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(runner, fit_loader(runner, dataloader, self.mode), *args, **kwargs)  # type: ignore[call-arg]

    def run(self) -> dict[str, float]:
        try:
            return super().run()  # type: ignore[misc]
        finally:
            bare_model(self.runner).accelerated = None

    def run_iter(self, idx: int, data_batch: Any) -> None:
        if idx == 0:  # Not sooner: a hook may swap the weights, as EMAHook does, after the loop starts.
            self._accelerate()
        super().run_iter(idx, data_batch)  # type: ignore[misc]

    def _accelerate(self) -> None:
        model, device = bare_model(self.runner), device_of(self.runner)
        if reason := self._obstacle():
            self.runner.logger.info(f"Evaluating on {device} with the model as it is, because {reason}.")
            return
        dtype = inference_dtype("auto", device)
        folded = fold(copy.deepcopy(model, memo={id(model.distiller): None}), dtype)
        compile = repays_compiling(device, len(self.dataloader.dataset) // self.runner.world_size)
        model.accelerated = accelerate(lambda inputs: folded.infer(inputs.to(dtype)), compile)
        self.runner.logger.info(f"Evaluating on {device} with a folded copy of the model, in {dtype}.")

    def _obstacle(self) -> str | None:
        if not is_fast(self.runner) or self.fp16:
            return "the config sets the precision"
        if hook := users_hook(self.runner, self.mode):
            return f"{hook} may change it between batches"
        return why_not_fold(bare_model(self.runner))


@LOOPS.register_module()
class FastValLoop(_FastEvaluation, ValLoop):
    """`ValLoop` on a folded, half-precision copy of the model, where that skips none of the user's code.

    Args:
        runner: The runner, which passes itself.
        dataloader: The config's `val_dataloader`.
    """

    mode = "val"


@LOOPS.register_module()
class FastTestLoop(_FastEvaluation, TestLoop):
    """`TestLoop` on a folded, half-precision copy of the model, where that skips none of the user's code.

    Args:
        runner: The runner, which passes itself.
        dataloader: The config's `test_dataloader`.
    """

    mode = "test"
