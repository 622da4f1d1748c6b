"""Training some parts of a model and leaving the rest exactly as it is."""

from collections.abc import Sequence
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmwxsod.engine.settings import bare_model


@HOOKS.register_module()
class TrainOnlyHook(Hook):
    """Only the named `parts`, such as `decode_head`, learn; by default all do. BatchNorm keeps its statistics
    everywhere, and dropout is off, so a short run on small batches does not undo a long one.
    """

    def __init__(self, parts: Sequence[str] = ("",)) -> None:
        self.parts = parts

    def before_train(self, runner: Runner) -> None:
        model = bare_model(runner)
        learning = {parameter for part in self.parts for parameter in model.get_submodule(part).parameters()}
        for parameter in set(model.parameters()) - learning:
            parameter.requires_grad = False

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if batch_idx == 0:  # Each epoch begins by setting training mode.
            bare_model(runner).eval()
