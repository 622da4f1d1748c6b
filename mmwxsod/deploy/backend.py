"""What a `Predictor` is given: a function from pixels to outputs, and the facts that it takes to call it."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

Outputs = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Backend:
    """A network, ready to run.

    Args:
        run: Takes RGB uint8 (B, H, W, 3). Gives the float32 probabilities `saliency` (B, H, W) and, if the model has
            them, `weather` (B, classes) and `severity` (B,). Any thread may call it. It may return before it is done,
            with `PendingOutputs`.
        input_size: The (H, W) that photos are resized to. With None they keep their shape.
        weathers: The names of the weather classes.
        input_bounds: With no `input_size`, the long and short sides that a photo is fitted to.
        batch_size: How many photos `run` takes at most.
        name: Says what runs where.
        identity: Tells a resumed job whether the results that it finds are this network's.
        expect: Is told how many photos are about to come, in case that repays compiling.
    """

    run: Callable[[np.ndarray], Outputs]
    input_size: Sequence[int] | None
    weathers: Sequence[str] = ()
    input_bounds: Sequence[int] | None = None
    batch_size: int = 1
    name: str = ""
    identity: object = field(default_factory=uuid.uuid4)
    expect: Callable[[int], None] = lambda photos: None


class PendingOutputs(Mapping[str, np.ndarray]):
    """Outputs that are still being computed. The first read calls `wait` for them."""

    def __init__(self, wait: Callable[[], Outputs]) -> None:
        self._wait = cache(wait)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._wait()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._wait())

    def __len__(self) -> int:
        return len(self._wait())
