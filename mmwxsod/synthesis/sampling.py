"""Drawing an effect's parameters for a whole batch, on its device, in a handful of kernels."""

from functools import cache

import torch
from torch import Tensor

# A constant; (low, high); or (low, high) at severity 0 followed by (low, high) at severity 1.
Range = float | tuple[float, float] | tuple[float, float, float, float]
# A list holds one range for each colour or layer.
Look = dict[str, Range | list[Range]]
Parameters = dict[str, Tensor]


class Looks:
    """The ways that one effect can look. Each is a share of the images, and the ranges that differ from `base`."""

    def __init__(self, base: Look, *looks: tuple[int, Look]) -> None:
        self.widths = {name: len(value) if isinstance(value, list) else 1 for name, value in base.items()}
        self.rows = [self._row(base | look) for share, look in looks for _ in range(share)]

    def draw(self, severity: Tensor, generator: torch.Generator) -> Parameters:
        """A look for each image, then each parameter uniformly from its range, as (B, width, 1, 1)."""
        table, device = _table(self, severity.device), severity.device
        ranges = table.index_select(0, torch.randint(len(table), severity.shape, generator=generator, device=device))
        low, high = torch.lerp(ranges[..., :2], ranges[..., 2:], severity[:, None, None]).unbind(2)
        values = torch.lerp(low, high, torch.rand(low.shape, generator=generator, device=device))
        return dict(zip(self.widths, values[..., None, None].split(list(self.widths.values()), 1), strict=True))

    def _row(self, look: Look) -> list[tuple[float, ...]]:
        row = []
        for name, value in look.items():
            for limits in value if isinstance(value, list) else [value] * self.widths[name]:
                row.append(limits * (4 // len(limits)) if isinstance(limits, tuple) else (limits,) * 4)
        return row


@cache
def _table(looks: Looks, device: torch.device) -> Tensor:
    return torch.tensor(looks.rows, dtype=torch.float32, device=device)  # (shares, parameters, 4)
