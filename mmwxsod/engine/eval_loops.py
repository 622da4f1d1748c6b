"""Validation and testing on the same fast path as prediction."""

import copy
from typing import Any

from mmengine.runner import Runner, TestLoop, ValLoop
from mmseg.registry import LOOPS

from mmwxsod.deploy.fold import fold, why_not_fold
from mmwxsod.engine.settings import bare_model, device_of, fit_loader, is_fast, users_hook
from mmwxsod.runtime.compiling import accelerate, repays_compiling
from mmwxsod.runtime.precision import inference_dtype

IMAGES_THAT_REPAY_CONVERTING = 200  # For OpenVINO, which takes seconds and saves a third to two thirds of each image.


def _copy(model: Any) -> Any:
    return copy.deepcopy(model, memo={id(model.distiller): None, id(model.accelerated): None})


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
        dtype, images = inference_dtype("auto", device), len(self.dataloader.dataset) // self.runner.world_size
        folded = fold(_copy(model), dtype)
        model.accelerated = accelerate(lambda inputs: folded.infer(inputs.to(dtype)), repays_compiling(device, images))
        self.runner.logger.info(f"Evaluating on {device} with a folded copy of the model, in {dtype}.")
        if device.type == "cpu" and images >= IMAGES_THAT_REPAY_CONVERTING:
            from mmwxsod.deploy.openvino_conversion import converted_once

            model.accelerated = converted_once(fold(_copy(model)), model.accelerated, self.runner.logger.info)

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
