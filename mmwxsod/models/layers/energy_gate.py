"""The channel attention of ICONet, which A3Net uses too."""

from torch import Tensor, nn


class EnergyGate(nn.Module):
    """Scales each channel by a function of all channels' L2 norms. The scale has no bounds, and may be negative."""

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        hidden = channels // reduction
        self.scale = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.LayerNorm([hidden, 1, 1]), nn.ReLU(), nn.Conv2d(hidden, channels, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        norms = (x.float().square().sum((2, 3), keepdim=True) + 1e-5).sqrt()
        return x * self.scale(norms.to(x.dtype))
