"""Matrix capsules with EM routing, which ICONet and TCGNet use to check that parts agree on a whole.

A capsule is an activation and a 4x4 pose. Each part votes for the pose of each whole through a learnt matrix, and a few
rounds of expectation-maximisation fit one Gaussian a whole to the votes. A whole is active where its votes agree.

Shapes: B images, L positions, P parts in a window, K wholes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.models.layers.conv_norm import ConvNorm

POSE = 16  # The entries of a pose
EPS = 1e-12
POSITIONS_IN_CACHE = 32  # A CPU routes this many at once: the votes take 36 KB a position, and each round rereads them.


class PrimaryCapsules(nn.Module):
    """Makes activations (B, capsules, H, W) and poses (B, 16 capsules, H, W). The padding is 1 for any kernel."""

    def __init__(self, in_channels: int, channels: int, capsules: int, kernel_size: int) -> None:
        super().__init__()
        self.narrow = ConvNorm(in_channels, channels)
        self.activation, self.pose = (
            nn.Sequential(nn.Conv2d(channels, width, kernel_size, padding=1, bias=False), nn.BatchNorm2d(width))
            for width in (capsules, capsules * POSE)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.narrow(x)
        return self.activation(x).sigmoid(), self.pose(x)


class EMRouting(nn.Module):
    """Routes the capsules of each 3x3 window, at stride 2, to as many wholes as there are capsules at a position."""

    def __init__(self, capsules: int, rounds: int = 3) -> None:
        super().__init__()
        self.capsules, self.rounds = capsules, rounds
        self.transforms = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(9 * capsules, capsules, 4, 4)))
        self.cost = nn.Parameter(torch.zeros(1, 1, capsules, 1))  # of describing one entry of one vote
        self.threshold = nn.Parameter(torch.zeros(1, 1, capsules))  # The cost at which a whole is half active

    def forward(self, activations: Tensor, poses: Tensor) -> tuple[Tensor, Tensor]:
        """Both as `PrimaryCapsules` gives them, at half the size."""
        size = [(side + 1) // 2 for side in poses.shape[2:]]
        with torch.autocast(poses.device.type, enabled=False):  # Variances get as small as EPS.
            presence = self._windows(activations.float())  # (B, P, 1, L)
            parts = self._windows(poses.float()).unflatten(2, (4, 4)).transpose(2, 3)  # (B, P, column, row, L)
            is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()  # A graph would unroll the pieces.
            step = POSITIONS_IN_CACHE if poses.is_cpu and not is_recorded else size[0] * size[1]
            pieces = [self._route(*each) for each in zip(presence.split(step, -1), parts.split(step, -1), strict=True)]
        active, wholes = (torch.cat(each, -1).unflatten(2, size).to(poses.dtype) for each in zip(*pieces, strict=True))
        return active, wholes

    def _windows(self, x: Tensor) -> Tensor:
        """(B, capsules C, H, W) to (B, P, C, L). With positions last, every sum below runs along whole vectors."""
        return F.unfold(x, 3, padding=1, stride=2).unflatten(1, (self.capsules, -1, 9)).movedim(3, 1).flatten(1, 2)

    def _route(self, presence: Tensor, parts: Tensor) -> tuple[Tensor, Tensor]:
        # One product gives the transpose of `pose @ transform` for all rows, wholes and positions.
        votes = self.transforms.float().transpose(-2, -1).flatten(1, 2) @ parts.flatten(3)
        votes = votes.unflatten(3, (4, -1)).unflatten(2, (-1, 4)).flatten(3, 4)  # (B, P, K, 16, L)
        cost, threshold = POSE * self.cost.float(), self.threshold.float()[..., None]
        assigned = presence
        for done in range(1, self.rounds + 1):
            # M: fit each whole to the votes that are assigned to it.
            total = assigned.sum(1, keepdim=True)
            share = (assigned / (total + EPS))[:, :, :, None]
            mean = (share * votes).sum(1, keepdim=True)
            squares = (votes - mean).square()
            variance = (share * squares).sum(1, keepdim=True) + EPS
            spread = variance.log().sum(3) / 2  # (B, 1, K, L)
            logit = 0.01 * (1 - 0.95**done) * (threshold - (cost + spread) * total)  # It sharpens with each round.
            if done < self.rounds:
                # E: assign each part to the active wholes that explain its vote.
                distance = (squares * (0.5 / variance)).sum(3)
                assigned = presence * (F.logsigmoid(logit) - spread - distance).softmax(2)
        return logit[:, 0].sigmoid(), mean[:, 0].unflatten(2, (4, 4)).transpose(2, 3).flatten(1, 3)
