"""AESINet's reasoning over a graph of regions, as dense products: it has 98 nodes, so edge lists would save little.

Shapes: B images, K blocks of P pixels, M nodes in a block, N = K M nodes, C channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GRID, NODES = 7, 2  # blocks along a side, and M
THRESHOLDS = 0.2, 0.4, 0.6  # The least cosine for an edge: within a block, between near blocks, and anywhere


def _mlp(channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, out_channels), nn.Sigmoid())


def _neighbourhoods() -> Tensor:
    """(3, N, N): which nodes each of the three graphs may join."""
    block = torch.arange(GRID * GRID * NODES) // NODES
    # The authors pair consecutive blocks, and join pairs into the squares of a 4x4 grid. The odd block is left out.
    pair = block // 2
    near = torch.where(pair < 8, pair & ~2, pair)
    within, between = block[:, None] == block, (near[:, None] == near) & (block < GRID * GRID // 2 * 2)
    return torch.stack([within, between, torch.ones_like(within)])


class GatedGraphConv(nn.Module):
    """One round of messages, each gated by both of its ends. Returns the nodes, and a score (B, 1, 1) for them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.message, self.own = nn.Linear(channels, channels), nn.Linear(channels, channels)
        self.gate, self.norm = nn.Linear(2 * channels, channels), nn.BatchNorm1d(channels)
        self.node_attention, self.mix = _mlp(channels, 1), nn.Linear(channels, channels)
        self.channel_attention, self.score = _mlp(channels, channels), nn.Linear(channels, 1)

    def forward(self, nodes: Tensor, cosines: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        """`nodes` is (B, N, C). `cosines` and `edges` are (B, N, N), by source and then by target."""
        messages = self.message(nodes)
        # The gate is linear in its two ends, so it is applied to N nodes, not to N^2 pairs.
        source, target = (F.linear(messages, weight) for weight in self.gate.weight.chunk(2, 1))
        pairs = (source[:, :, None] + target[:, None]) * cosines[..., None].to(source.dtype)
        gates = (pairs + (self.gate.bias - 1).to(pairs.dtype)).sigmoid()
        x = 2 * (gates * messages[:, :, None] * edges[..., None]).sum(1) + self.own(nodes)
        x = self.norm(x.flatten(0, 1)).reshape(x.shape) + nodes
        x = (x + self.mix(x * self.node_attention(x))).relu()
        weights = self.channel_attention(x.amax(1, keepdim=True))
        return x * weights, self.score(weights)


class BlockGraph(nn.Module):
    """Softly clusters each block of a 7x7 grid into two nodes, passes messages, and paints the nodes back.

    Blocks are whole pixels, so rows and columns left over at the bottom and right get zeros. A map under 7x7 is padded.
    """

    neighbourhoods: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.anchors, self.spreads = (nn.Parameter(torch.rand(GRID * GRID * NODES, channels)) for _ in range(2))
        self.graphs = nn.ModuleList(GatedGraphConv(channels) for _ in THRESHOLDS)
        self.fuse = nn.Linear(channels, channels)
        self.register_buffer("neighbourhoods", _neighbourhoods(), persistent=False)

    def project(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, K, P, C) to unit nodes (B, N, C), and each pixel's shares (B, K, M, P)."""
        anchors, spreads = (x.float().unflatten(0, (-1, NODES))[:, :, None] for x in (self.anchors, self.spreads))
        residuals = (blocks[:, :, None] - anchors) / spreads.sigmoid()  # (B, K, M, P, C)
        shares = (-residuals.square().sum(4) / 2).softmax(2)
        nodes = (residuals * shares[..., None]).sum(3) / (shares.sum(3, keepdim=True) + 1e-9)
        # A node with almost no share is shorter than `normalize`'s floor, so none of the three is redundant.
        nodes = F.normalize(F.normalize(nodes.flatten(1, 2), dim=2).flatten(1), dim=1)
        return F.normalize(nodes.unflatten(1, (GRID * GRID * NODES, -1)), dim=2), shares

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        rows, columns = max(height // GRID, 1), max(width // GRID, 1)
        below, right = GRID * rows - height, GRID * columns - width
        grid = F.pad(x, (0, right, 0, below)).unflatten(3, (GRID, columns)).unflatten(2, (GRID, rows))
        with torch.autocast(x.device.type, enabled=False):  # The distances are in the thousands, and meet thresholds.
            nodes, shares = self.project(grid.permute(0, 2, 4, 3, 5, 1).flatten(3, 4).flatten(1, 2).float())
            cosines = nodes @ nodes.transpose(-2, -1)
        graphs = zip(self.graphs, THRESHOLDS, self.neighbourhoods, strict=True)
        results = [graph(nodes.to(x.dtype), cosines, (cosines >= least) & near) for graph, least, near in graphs]
        outputs, scores = (torch.stack(each) for each in zip(*results, strict=True))
        nodes = self.fuse((outputs * scores.softmax(0)).sum(0))
        blocks = shares.to(nodes.dtype).transpose(-2, -1) @ nodes.unflatten(1, (-1, NODES))  # (B, K, P, C)
        grid = blocks.unflatten(2, (rows, columns)).unflatten(1, (GRID, GRID)).permute(0, 5, 1, 3, 2, 4)
        return F.pad(grid.flatten(4, 5).flatten(2, 3), (0, -right, 0, -below))
