"""A batch as a few stacked tensors. Moving one `SegDataSample` per image costs more than a GPU needs to train on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch import Tensor

from mmwxsod.errors import MMWXSODError


@dataclass
class Batch:
    """The labels of a batch. Only mmwxsod's own code is given one; all other code gets a list of `SegDataSample`."""

    metas: list[dict[str, Any]]
    pixels: Tensor  # All masks, flattened and joined, as uint8: at test time they differ in size.
    shapes: list[tuple[int, ...]]  # (H, W) of each mask; empty when there are none
    # Any other label, stacked, by its name in the samples: `gt_edge_map` (B, 1, H, W), or a teacher's `clean_inputs`
    extras: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, samples: "Samples") -> "Batch":
        if isinstance(samples, Batch):
            return samples
        masks = [sample.gt_sem_seg.data[0] for sample in samples if "gt_sem_seg" in sample]
        pixels = torch.cat([mask.byte().flatten() for mask in masks]) if masks else torch.empty(0, dtype=torch.uint8)
        labels: list[dict[str, Any]] = [
            {name: _tensor_of(value) for name, value in sample.items()} for sample in samples
        ]
        names = [name for name, label in labels[0].items() if label is not None and name != "gt_sem_seg"]
        extras = {
            name: torch.stack([each[name] for each in labels]) for name in sorted(names) if _is_dense(labels, name)
        }
        return cls(metas_of(samples), pixels, [tuple(mask.shape) for mask in masks], extras)

    @property
    def masks(self) -> Tensor:
        """(B, H, W) of 0, 1 and IGNORE_INDEX, for a training batch."""
        return self.pixels.view(-1, *self.shapes[0])

    def pin_memory(self) -> "Batch":
        return replace(self, pixels=self.pixels.pin_memory())

    def unbatch(self, dtype: torch.dtype) -> list[SegDataSample]:
        samples = [SegDataSample(metainfo=meta) for meta in self.metas]
        masks = self.pixels.to(dtype).split([height * width for height, width in self.shapes] or 1)
        for sample, mask, shape in zip(samples, masks, self.shapes, strict=False):
            sample.gt_sem_seg = PixelData(data=mask.view(1, *shape))
        return samples


Samples = Batch | Sequence[SegDataSample]


def _tensor_of(label: Any) -> Tensor | None:
    label = label.get("data") if isinstance(label, PixelData) else label
    return label if isinstance(label, Tensor) else None


def _is_dense(labels: list[dict[str, Any]], name: str) -> bool:
    return all(each.get(name) is not None and each[name].shape == labels[0][name].shape for each in labels)


def metas_of(samples: Samples) -> list[dict[str, Any]]:
    return samples.metas if isinstance(samples, Batch) else [sample.metainfo for sample in samples]


def stack_images(images: Tensor | Sequence[Tensor], channels_last: bool = False) -> Tensor:
    """(3, H, W) images as one (B, 3, H, W)."""
    if isinstance(images, Tensor):
        return images
    if len({image.shape for image in images}) > 1:
        raise MMWXSODError("The images of a batch differ in size. Put SaliencyResize in the pipeline.")
    if channels_last:
        return torch.stack([image.permute(1, 2, 0) for image in images]).permute(0, 3, 1, 2)
    return torch.stack(list(images)).contiguous()


@FUNCTIONS.register_module()
def saliency_collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Stacks a batch in the loader's worker, so that it crosses to the main process in a few pieces.

    Samples that hold more than an image and a mask stay a list, as mmengine has it.
    """
    if any(len(item) > 2 or set(item["data_samples"].keys()) - {"gt_sem_seg"} for item in items):
        return pseudo_collate(items)
    return {
        "inputs": stack_images([item["inputs"] for item in items], channels_last=True),
        "data_samples": Batch.of([item["data_samples"] for item in items]),
    }


def foreground_logit(seg_logits: Tensor, dim: int = 1) -> Tensor:
    """z, such that sigmoid(z) is the saliency, from one channel or two. The channel dimension goes."""
    channels = [seg_logits.select(dim, index) for index in range(seg_logits.shape[dim])]  # OpenVINO's split is slow.
    if len(channels) > 2:
        raise MMWXSODError(f"Saliency needs a head with num_classes=2, and this one has {len(channels)} channels.")
    return channels[1] - channels[0] if len(channels) == 2 else channels[0]


def saliency_of(seg_logits: Tensor) -> Tensor:
    """Probabilities (H, W) from a prediction's `seg_logits`, where mmseg has already put a lone channel's sigmoid."""
    return seg_logits[0].float() if len(seg_logits) == 1 else foreground_logit(seg_logits.float(), dim=0).sigmoid()
