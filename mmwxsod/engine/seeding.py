"""Randomness that depends on the seed and the epoch alone, so that a resumed run repeats an unbroken one."""

import random
from typing import Any

import numpy as np
import torch
from mmseg.registry import DATASETS
from torch.utils.data import Dataset


def mix(*numbers: int) -> int:
    """One 32-bit seed from several numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class SeededDataset(Dataset):
    """Seeds each sample's augmentation from `seed` and its index, whichever worker loads it."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        self.seed = torch.zeros((), dtype=torch.long).share_memory_()  # Workers outlive an epoch, and see it change.

    @property
    def metainfo(self) -> dict[str, Any]:
        return getattr(self.dataset, "metainfo", {})

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        seed = mix(int(self.seed), index)
        np.random.seed(seed)
        random.seed(seed)
        return self.dataset[index]
