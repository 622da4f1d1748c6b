"""Training some parts of a model and leaving the rest exactly as it is."""

import gc
from collections.abc import Sequence
from typing import Any

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmwxsod.engine.settings import bare_model


@HOOKS.register_module()
class TrainOnlyHook(Hook):
    """Trains only some parts of a model. BatchNorm keeps its statistics everywhere, and dropout is off, so that a
    short run on small batches does not undo a long one.

    Args:
        parts: The submodules that learn, such as `decode_head`. By default all do.
    """

    def __init__(self, parts: Sequence[str] = ("",)) -> None:
        self.parts = parts

    def before_run(self, runner: Runner) -> None:
        model = bare_model(runner)
        learning = {parameter for part in self.parts for parameter in model.get_submodule(part).parameters()}
        for parameter in set(model.parameters()) - learning:
            parameter.requires_grad = False
        if is_model_wrapper(runner.model):  # It would wait for the gradients of all that learnt when it was made.
            runner.model = runner.model.module
            gc.collect()  # Its hooks go only when it does.
            runner.model = runner.wrap_model(runner.cfg.get("model_wrapper_cfg"), runner.model)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if (model := bare_model(runner)).training:  # The loop sets that mode again for each epoch or iteration.
            model.eval()
