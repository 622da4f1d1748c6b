"""What a `Predictor` is given: a function from pixels to outputs, and the facts that it takes to call it."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

Outputs = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Backend:
    """A network, ready to run.

    Args:
        run: Takes RGB uint8 (B, H, W, 3). Gives the float32 probabilities `saliency` (B, H, W) and, if the model has
            them, `weather` (B, classes) and `severity` (B,). Any thread may call it. It may return before it is done,
            with a mapping that waits when it is read.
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
