"""Learning-rate schedules that follow the run's length."""

import math
from typing import Any

from mmengine.optim.scheduler import _ParamScheduler  # mmengine exports it as the base for new schedulers.
from mmseg.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ParamScheduler):
    """Raises the rate in a line to the optimiser's, then lowers it to 0 along half a cosine. Set `by_epoch=False`.

    Args:
        optimizer: The optimiser, which the runner passes.
        warmup: The share of the run that the rise takes, so that a run of any length reaches the full rate.
        **kwargs: `by_epoch`, `begin` and `end`, as for any mmengine scheduler. `end` is the run's by default.
    """

    def __init__(self, optimizer: Any, warmup: float = 0.04, **kwargs: Any) -> None:
        self.warmup = warmup
        super().__init__(optimizer, param_name="lr", **kwargs)

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        rise = max(round(self.warmup * steps), 1)
        fallen = max(self.last_step + 1 - rise, 0) / (steps + 1 - rise)
        factor = min((self.last_step + 1) / rise, 1) * (1 + math.cos(math.pi * fallen)) / 2
        return [factor * rate for rate in self.base_values]


@PARAM_SCHEDULERS.register_module()
class TriangularLR(_ParamScheduler):
    """Raises the rate in a line until the middle of the run, and lowers it in a line. Set `by_epoch=False`.

    Parameters whose `custom_keys` say `constant_lr=True` keep their rate.

    Args:
        optimizer: The optimiser, which the runner passes.
        **kwargs: `by_epoch`, `begin` and `end`, as for any mmengine scheduler. `end` is the run's by default.
    """

    def __init__(self, optimizer: Any, **kwargs: Any) -> None:
        super().__init__(optimizer, param_name="lr", **kwargs)

    def _get_value(self) -> list[float]:
        factor = 1 - abs(2 * (self.last_step + 1) / (self.end - self.begin + 1) - 1)
        groups = zip(self.optimizer.param_groups, self.base_values, strict=True)
        return [rate if group.get("constant_lr") else factor * rate for group, rate in groups]
