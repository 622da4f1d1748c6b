"""Reading each step's losses without stalling a GPU, and stopping a run that has diverged."""

import math
from typing import Any

import torch

from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.transfer import PendingCopy, to_host

SKIPPED_STEPS = 50  # A loss scaler halves its scale on each, so after this many no scale will do.


class LossWatch:
    """With `lag`, it hands on the step before's losses, so that the host can queue the next while this one runs."""

    def __init__(self, lag: bool, skips_steps: bool) -> None:
        self.lag, self.patience = lag, SKIPPED_STEPS if skips_steps else 0
        self.previous: tuple[list[str], PendingCopy] | None = None
        self.bad_steps = 0

    def outputs(self, logged: dict[str, Any], iteration: int, wait: bool) -> dict[str, Any]:
        """What the hooks are given. With `wait`, it is this step's own, so a checkpoint follows a finite loss."""
        if self.lag:
            values = torch.stack([torch.as_tensor(value).detach().float() for value in logged.values()])
            current = list(logged), to_host({"values": values})
            names, copy = current if wait else self.previous or current
            self.previous = None if wait else current
            logged = dict(zip(names, copy()["values"].tolist(), strict=True))
        loss = torch.as_tensor((logged or {}).get("loss", 0)).item()
        self.bad_steps = 0 if math.isfinite(loss) else self.bad_steps + 1
        if self.bad_steps > self.patience:
            terms = {name: torch.as_tensor(value).item() for name, value in logged.items()}
            raise MMWXSODError(
                f"The loss is not finite at iteration {iteration + 1}: {terms}. The saved checkpoints are sound. Try a "
                "lower learning rate, or --fp32."
            )
        return logged
