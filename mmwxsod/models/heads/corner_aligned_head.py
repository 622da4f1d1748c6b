"""What the heads share whose originals resize with `align_corners=True`."""

from collections.abc import Sequence

from torch import Tensor

from mmwxsod.errors import MMWXSODError
from mmwxsod.models.heads.saliency_head import LossConfig, SaliencyHead
from mmwxsod.models.layers.resize import resize
from mmwxsod.structures import Batch, Samples


def align(x: Tensor, size: Sequence[int]) -> Tensor:
    """`x` at `size`, with the centres of its corner pixels kept in place."""
    return x if x.shape[2:] == tuple(size) else resize(x, size, align_corners=True)


class CornerAlignedHead(SaliencyHead):
    """A head for a fixed number of levels, whose side maps meet the mask with their corners aligned.

    Args:
        in_channels: The width of each feature map, finest first.
        loss_decode: The losses on the final map and on each side map.
        side_weights: What the losses of each side map are multiplied by. The default is 1.
    """

    levels = 5
    stride = 2

    def __init__(
        self, in_channels: Sequence[int], loss_decode: LossConfig, side_weights: Sequence[float] | None = None
    ) -> None:
        super().__init__(loss_decode, side_weights)
        if len(in_channels) != self.levels:
            raise MMWXSODError(
                f"{type(self).__name__} needs {self.levels} feature maps, and the backbone gives {len(in_channels)}. "
                "Set the backbone's out_indices, or choose another."
            )

    def loss_by_feat(self, logits: dict[str, Tensor], data_samples: Samples) -> dict[str, Tensor]:
        batch = Batch.of(data_samples)
        sides = {name: align(z.float(), batch.shapes[0]) for name, z in logits.items() if name.startswith("side")}
        return super().loss_by_feat(logits | sides, batch)
