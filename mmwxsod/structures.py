"""A batch as a few stacked tensors. Moving one `SegDataSample` per image costs more than a GPU needs to train on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from mmengine.registry import FUNCTIONS
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch import Tensor

from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import NO_WEATHER

IGNORE_INDEX = 255  # mmseg's value for a pixel with no label


@dataclass
class Batch:
    """The labels of a batch. It also reads as a list of `SegDataSample`, so stock heads take it."""

    metas: list[dict[str, Any]]
    pixels: Tensor  # All masks, flattened and joined, as uint8: at test time they differ in size.
    shapes: list[tuple[int, ...]]  # (H, W) of each mask; empty when there are none
    weather: Tensor  # (B,) indices into WEATHERS, or NO_WEATHER
    severity: Tensor  # (B,) in [0, 1], or negative where unknown
    clean: Tensor | None = None  # (B, 3, H, W): the inputs before fresh weather

    @classmethod
    def of(cls, samples: "Batch | Sequence[SegDataSample]") -> "Batch":
        if isinstance(samples, Batch):
            return samples
        metas = [sample.metainfo for sample in samples]
        masks = [sample.gt_sem_seg.data[0] for sample in samples if "gt_sem_seg" in sample]
        pixels = torch.cat([mask.byte().flatten() for mask in masks]) if masks else torch.empty(0, dtype=torch.uint8)
        weather = torch.tensor([meta.get("weather", NO_WEATHER) for meta in metas], device=pixels.device)
        severity = torch.full((len(metas),), -1.0, device=pixels.device)
        return cls(metas, pixels, [tuple(mask.shape) for mask in masks], weather, severity)

    @property
    def masks(self) -> Tensor:
        """(B, H, W) of 0, 1 and IGNORE_INDEX, for a training batch."""
        return self.pixels.view(len(self), *self.shapes[0])

    def to(self, device: torch.device) -> "Batch":
        return self._map(lambda tensor: tensor.to(device, non_blocking=True))

    def pin_memory(self) -> "Batch":
        return self._map(Tensor.pin_memory)

    def unbatch(self, dtype: torch.dtype) -> list[SegDataSample]:
        samples = [SegDataSample(metainfo=meta) for meta in self.metas]
        masks = self.pixels.to(dtype).split([height * width for height, width in self.shapes] or 1)
        for sample, mask, shape in zip(samples, masks, self.shapes, strict=False):
            sample.gt_sem_seg = PixelData(data=mask.view(1, *shape))
        return samples

    def __len__(self) -> int:
        return len(self.metas)

    def __getitem__(self, index: int) -> SegDataSample:
        return self._samples[index]

    def __iter__(self) -> Iterator[SegDataSample]:
        return iter(self._samples)

    @cached_property
    def _samples(self) -> list[SegDataSample]:
        return self.unbatch(torch.long)

    def _map(self, move: Callable[[Tensor], Tensor]) -> "Batch":
        return replace(self, pixels=move(self.pixels), weather=move(self.weather), severity=move(self.severity))


def stack_images(images: Tensor | Sequence[Tensor]) -> Tensor:
    """(3, H, W) images as one channels-last (B, 3, H, W)."""
    if isinstance(images, Tensor):
        return images
    if len({image.shape for image in images}) > 1:
        raise MMWXSODError("The images of a batch differ in size. Put SaliencyResize in the pipeline.")
    return torch.stack([image.permute(1, 2, 0) for image in images]).permute(0, 3, 1, 2)


@FUNCTIONS.register_module()
def saliency_collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Stack a batch in the loader's worker, so that it crosses to the main process in a few pieces."""
    return {
        "inputs": stack_images([item["inputs"] for item in items]),
        "data_samples": Batch.of([item["data_samples"] for item in items]),
    }


def foreground_logit(seg_logits: Tensor, dim: int = 1) -> Tensor:
    """z, such that sigmoid(z) is the saliency, from one channel or two. The channel dimension goes."""
    channels = seg_logits.unbind(dim)
    if len(channels) > 2:
        raise MMWXSODError(f"Saliency needs a head with num_classes=2, and this one has {len(channels)} channels.")
    return channels[1] - channels[0] if len(channels) == 2 else channels[0]


def saliency_of(seg_logits: Tensor) -> Tensor:
    """Probabilities (H, W) from a prediction's `seg_logits`, where mmseg has already put a lone channel's sigmoid."""
    return seg_logits[0].float() if len(seg_logits) == 1 else foreground_logit(seg_logits.float(), dim=0).sigmoid()
