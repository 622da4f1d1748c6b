"""Epochs that are shorter or longer than the dataset."""

from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any

from mmengine.dataset import DefaultSampler
from mmseg.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class ShortEpochSampler(DefaultSampler):
    """Ends each epoch before the end of the shuffled dataset.

    Args:
        images: The most images in an epoch, over all ranks.
        **kwargs: As for mmengine's `DefaultSampler`.
    """

    def __init__(self, images: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.images = images

    def __iter__(self) -> Iterator[int]:
        return islice(super().__iter__(), len(self))

    def __len__(self) -> int:
        return min(super().__len__(), self.images // self.world_size)


@DATA_SAMPLERS.register_module()
class LongEpochSampler(DefaultSampler):
    """Repeats a small dataset within each epoch, so that a few photos still get enough steps to learn from.

    Args:
        images: The fewest images in an epoch, over all ranks.
        dataset: The dataset, which the runner passes.
        **kwargs: As for mmengine's `DefaultSampler`.
    """

    def __init__(self, images: int, dataset: Sized, **kwargs: Any) -> None:
        self.size = len(dataset)
        super().__init__(range(self.size * -(-images // self.size)), **kwargs)

    def __iter__(self) -> Iterator[int]:
        return (index % self.size for index in super().__iter__())
