"""Disjoint sets that take whole arrays of pairs at once."""

import numpy as np


class Groups:
    """The numbers below `count`, at first each in a group of its own. A group's label is its smallest member."""

    def __init__(self, count: int) -> None:
        self._parents = np.arange(count)

    def labels(self, members: np.ndarray) -> np.ndarray:
        while not np.array_equal(parents := self._parents[members], grandparents := self._parents[parents]):
            self._parents[members] = grandparents
        return parents

    def join(self, first: np.ndarray, second: np.ndarray) -> None:
        """Put `first[i]` and `second[i]` in one group, for every i."""
        pairs = np.stack([first, second])
        while pairs.size:
            pairs = self.labels(pairs)
            pairs = pairs[:, pairs[0] != pairs[1]]
            np.minimum.at(self._parents, pairs.max(0), pairs.min(0))

    def lists(self) -> list[list[int]]:
        """The groups, and the members of each, in order."""
        groups: dict[int, list[int]] = {}
        for member, label in enumerate(self.labels(np.arange(len(self._parents))).tolist()):
            groups.setdefault(label, []).append(member)
        return list(groups.values())
