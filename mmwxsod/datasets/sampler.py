"""Epochs shorter than the dataset."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from mmengine.dataset import DefaultSampler
from mmseg.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class ShortEpochSampler(DefaultSampler):
    """Ends each epoch after `images` of the shuffled dataset, counted over all ranks."""

    def __init__(self, images: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.images = images

    def __iter__(self) -> Iterator[int]:
        return islice(super().__iter__(), len(self))

    def __len__(self) -> int:
        return min(super().__len__(), self.images // self.world_size)
