"""Validation and testing on the same fast path as prediction."""

import copy
from typing import Any

from mmengine.runner import Runner, TestLoop, ValLoop
from mmseg.registry import LOOPS

from mmwxsod.deploy.fold import fold
from mmwxsod.engine.settings import bare_model, device_of, fit_loader, is_fast
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.compiling import accelerate, repays_compiling
from mmwxsod.runtime.precision import inference_dtype


class _FastLoop:
    runner: Runner
    dataloader: Any

    def __init__(self, runner: Runner, dataloader: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(runner, fit_loader(runner, dataloader), *args, **kwargs)  # type: ignore[call-arg]

    def run(self) -> dict[str, float]:
        try:
            return super().run()  # type: ignore[misc]
        finally:
            bare_model(self.runner).accelerated = None

    def run_iter(self, idx: int, data_batch: Any) -> None:
        model, device = bare_model(self.runner), device_of(self.runner)
        # Not before the first batch: a hook may swap the weights, as EMAHook does, after the loop starts.
        if idx == 0 and is_fast(self.runner) and isinstance(model, WFANet):
            dtype = inference_dtype("auto", device)
            folded = fold(copy.deepcopy(model, memo={id(model.distiller): None}), dtype)
            compile = repays_compiling(device, len(self.dataloader.dataset) // self.runner.world_size)
            model.accelerated = accelerate(lambda inputs: folded.infer(inputs.to(dtype)), compile)
        super().run_iter(idx, data_batch)  # type: ignore[misc]


@LOOPS.register_module()
class FastValLoop(_FastLoop, ValLoop):
    pass


@LOOPS.register_module()
class FastTestLoop(_FastLoop, TestLoop):
    pass
