"""What lets the stages of a job overlap in flat memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """`items`, each drawn `count` places before its turn. If drawing one starts a task, that many run meanwhile."""
    drawn: deque[Item] = deque()
    for item in items:
        drawn.append(item)
        if len(drawn) > count:
            yield drawn.popleft()
    yield from drawn


def batched(items: Iterable[Item], size: int, weight: Callable[[Item], int], max_weight: int) -> Iterator[list[Item]]:
    """Lists of `size` items, or of fewer once they reach `max_weight`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += weight(item)
        if len(batch) == size or total >= max_weight:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


class Budget:
    """A semaphore that is taken in amounts. An amount above the total waits until it is alone.

    A thread that holds some already never waits, because it might be waiting for itself.
    """

    def __init__(self, total: int) -> None:
        self._total, self._taken = total, 0
        self._changed = threading.Condition()
        self._holders: list[int] = []  # a thread for each amount that is taken

    @contextmanager
    def take(self, amount: int) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(
                lambda: thread in self._holders or not self._taken or self._taken + amount <= self._total
            )
            self._holders.append(thread)
            self._taken += amount
        try:
            yield
        finally:
            with self._changed:
                self._holders.remove(thread)
                self._taken -= amount
                self._changed.notify_all()
