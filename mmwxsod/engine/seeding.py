"""Randomness that depends on the seed and the place in the run alone, so that a resumed run repeats an unbroken one."""

import random
from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import torch
from mmengine.dist import get_rank
from mmseg.registry import DATA_SAMPLERS, DATASETS
from torch.utils.data import Dataset, Sampler


def seed_all(*numbers: int, device: torch.device | None = None) -> None:
    """Seed Python, NumPy and torch from several numbers. `torch.manual_seed` would visit every kind of device."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device is not None and device.type == "cuda":
        torch.cuda.manual_seed(seed)


class _Proxy:
    """Passes attributes on to what it wraps, so that hooks and samplers can use that as if it were there."""

    wrapped: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "wrapped":  # Such as `__getitems__`, which would go around the seeding
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.wrapped, name, value)

    def __len__(self) -> int:
        return len(self.wrapped)


class _SeededIndex(int):
    """An index that carries its seed through any batch sampler, and into the worker."""

    seed: tuple[int, ...]


class SeededSampler(_Proxy, Sampler):
    """A sampler whose every draw has a seed of its own, and which can begin in mid-epoch."""

    place: tuple[int, int, int]

    def __init__(self, sampler: Any, **defaults: Any) -> None:
        built = DATA_SAMPLERS.build(sampler, default_args=defaults) if isinstance(sampler, dict) else sampler
        vars(self).update(wrapped=built, place=(0, 0, 0))

    def seek(self, seed: int, epoch: int, start: int) -> None:
        """The next pass is that of `epoch`, less its first `start` samples."""
        vars(self)["place"] = seed, epoch, start

    def __iter__(self) -> Iterator[Any]:
        seed, epoch, start = self.place
        for position, index in islice(enumerate(self.wrapped), start, None):
            if isinstance(index, Integral):  # A sampler of one's own may yield anything.
                index = _SeededIndex(index)
                index.seed = seed, get_rank(), epoch, position
            yield index


class SeededDataset(_Proxy, Dataset):
    """Seeds each sample's augmentation from its index, whichever worker loads it."""

    def __init__(self, dataset: Any) -> None:
        vars(self)["wrapped"] = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, _SeededIndex):
            seed_all(*index.seed)
            index = int(index)
        return self.wrapped[index]
