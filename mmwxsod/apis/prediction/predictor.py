"""Photos in, predictions out."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, TypeVar, overload

import cv2
import numpy as np
from PIL import Image

from mmwxsod.apis.prediction.backends import open_backend
from mmwxsod.apis.prediction.cutouts.windows import Box, box_around, scale_box
from mmwxsod.deploy.backend import Backend, Outputs
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import image_size, read_image, resize_image
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.overlap import Budget, ahead, batched
from mmwxsod.utils.workers import DEFAULT_WORKERS

if TYPE_CHECKING:
    import torch

Photo = PathLike | Image.Image | np.ndarray
_PHOTO_TYPES = (str, os.PathLike, Image.Image, np.ndarray)
Result = TypeVar("Result")

# Memory is bounded in pixels, so that it stays flat whatever the photos' size.
PIXELS_AT_WORK = 64_000_000  # being decoded, resized or encoded, on all threads
PIXELS_IN_A_BATCH = (
    33_000_000  # of photos that came as arrays, so 16 frames of 1080p; about five batches are on their way
)
PIXELS_TO_KEEP = 1_000_000  # A larger file is decoded again for its output, and not held meanwhile.
PIXELS_UNRESIZED = 1_000_000  # the most that a model with no input size is given


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model with no weather head leaves the weather None, and one that estimates no severity leaves that None."""

    size: tuple[int, int]  # (H, W) of the photo as displayed
    weather: str | None
    weather_scores: dict[str, float] | None  # the probability of each class
    severity: float | None  # from 0, mild, to 1, extreme
    network_saliency: np.ndarray = field(repr=False)  # at the network's input size

    @cached_property
    def saliency(self) -> np.ndarray:
        """float32 probabilities (H, W)."""
        return cv2.resize(self.network_saliency, self.size[::-1], interpolation=cv2.INTER_LINEAR)

    @property
    def area(self) -> float:
        """The share of the photo that is salient, from 0 to 1."""
        return float(np.mean(self.network_saliency > 0.5))

    @property
    def box(self) -> Box | None:
        """(left, top, right, bottom) around all that is salient, in the photo's pixels. None if nothing is."""
        cells = box_around(self.network_saliency > 0.5)
        return cells and scale_box(cells, self.network_saliency.shape, self.size)


class _Input(NamedTuple):
    photo: PathLike | np.ndarray
    size: tuple[int, int]
    pixels: np.ndarray  # at the network's input size


class Predictor:
    """Finds the salient objects and the weather in photos. Threads may share one.

    `model` is lite, small, base, a checkpoint, an .onnx file that mmwxsod exported, or a `Backend` of your own.
    `precision` is auto, for the fastest on the device, or fp32, bf16 or fp16. `backbones` is a folder with the frozen
    backbone of a compact file, in place of the hub.
    """

    def __init__(
        self,
        model: PathLike | Backend = "small",
        device: "str | torch.device | None" = None,
        precision: str = "auto",
        *,
        batch_size: int | None = None,
        workers: int | None = None,
        backbones: PathLike | None = None,
    ) -> None:
        if any(number is not None and number < 1 for number in (batch_size, workers)):
            raise MMWXSODError("The batch size and the number of workers must be at least 1.")
        backend = model if isinstance(model, Backend) else open_backend(model, device, precision, batch_size, backbones)
        self.backend, self.identity, self.workers = backend, backend.identity, workers or DEFAULT_WORKERS
        self.input_size = (backend.input_size[0], backend.input_size[1]) if backend.input_size else None
        self.weathers = tuple(backend.weathers)  # the classes that it names
        self._budget = Budget(PIXELS_AT_WORK)

    @overload
    def __call__(self, photos: Photo) -> Prediction: ...
    @overload
    def __call__(self, photos: list[Photo] | tuple[Photo, ...]) -> list[Prediction]: ...
    def __call__(self, photos: Photo | Iterable[Photo]) -> Prediction | list[Prediction]:
        """A photo is a path, a PIL image or an RGB uint8 array (H, W, 3). A list of them gives a list."""
        if not isinstance(photos, _PHOTO_TYPES):
            return list(self.stream(photos))
        prepared = self._prepare(_checked(photos), keep=False)
        return _prediction(prepared, self.backend.run(prepared.pixels[None]), 0, self.weathers)

    def stream(self, photos: Iterable[Photo]) -> Iterator[Prediction]:
        """The predictions in order, for any number of photos. It reads a few batches ahead."""
        for future in self.map(lambda index, prediction, photo: prediction, photos, with_photos=False):
            yield future.result()

    def map(
        self,
        finish: Callable[[int, Prediction, np.ndarray | None], Result],
        photos: Iterable[Photo],
        with_photos: bool = True,
    ) -> Iterator[Future[Result]]:
        """Call `finish(index, prediction, photo)` on worker threads, while the network goes on.

        The futures come in order. That of a file that cannot be read holds its error, and the others are unharmed.
        """
        if isinstance(photos, _PHOTO_TYPES):
            raise TypeError("This takes a list or another iterable of photos. For one photo, call the predictor.")
        self.backend.expect(len(photos) if isinstance(photos, Sized) else 0)
        indices = count()

        def read(batch: list[PathLike | np.ndarray]) -> list[Future[_Input]]:
            return [readers.submit(self._prepare, photo, with_photos) for photo in batch]

        def start(batch: list[Future[_Input]]) -> tuple[list[Future[_Input]], Outputs]:
            images = [future.result().pixels for future in batch if not future.exception()]
            return batch, self.backend.run(np.stack(images)) if images else {}

        def hand_out(batch: list[Future[_Input]], pending: Outputs) -> list[Future[Result]]:
            outputs, rows = dict(pending), count()
            return [
                finishers.submit(finish_one, next(indices), future, outputs, -1 if future.exception() else next(rows))
                for future in batch
            ]

        def finish_one(index: int, future: Future[_Input], outputs: Outputs, row: int) -> Result:
            prepared = future.result()
            with self._budget.take(math.prod(prepared.size)):
                photo = _array(prepared.photo) if with_photos else None
                return finish(index, _prediction(prepared, outputs, row, self.weathers), photo)

        # Threads suffice, because the codecs, OpenCV and the back ends all release the GIL.
        with ThreadPoolExecutor(self.workers) as readers, ThreadPoolExecutor(self.workers) as finishers:
            batches = batched(map(_checked, photos), self.backend.batch_size, _pixels_held, PIXELS_IN_A_BATCH)
            reading = ahead(map(read, batches), 2)
            running = ahead(map(start, reading), 1)  # The GPU has its next batch before the last one is waited for.
            for futures in ahead((hand_out(*batch) for batch in running), 1):
                yield from futures

    def _prepare(self, photo: PathLike | np.ndarray, keep: bool) -> _Input:
        pixels = _pixels_held(photo) if isinstance(photo, np.ndarray) else math.prod(image_size(photo))
        with self._budget.take(pixels):
            array = _array(photo)
            size = array.shape[0], array.shape[1]
            resized = resize_image(array, self.input_size or _own_size(size, self.backend.input_bounds))
            return _Input(array if keep and pixels <= PIXELS_TO_KEEP else photo, size, resized)


def _checked(photo: Photo) -> PathLike | np.ndarray:
    """A path, or pixels of our own: cameras and Pillow's frame iterators reuse one buffer."""
    if isinstance(photo, Image.Image):
        return read_image(photo)
    if not isinstance(photo, np.ndarray):
        return os.fspath(photo)
    if photo.dtype != np.uint8 or photo.shape[2:] != (3,) or not photo.size:
        raise MMWXSODError(f"An array must be RGB uint8 (H, W, 3), not {photo.dtype} {photo.shape}.")
    return photo.copy()


def _array(photo: PathLike | np.ndarray) -> np.ndarray:
    return photo if isinstance(photo, np.ndarray) else read_image(photo)


def _pixels_held(photo: PathLike | np.ndarray) -> int:
    return photo.size // 3 if isinstance(photo, np.ndarray) else 0


def _own_size(size: tuple[int, int], bounds: Sequence[int] | None) -> tuple[int, int]:
    """A photo's shape, fitted to the long and short sides in `bounds`, or else within what a network can take."""
    scale = min(math.sqrt(PIXELS_UNRESIZED / math.prod(size)), 1)
    if bounds:
        scale = min(bounds[0] / max(size), bounds[1] / min(size))
    height, width = (max(round(side * scale), 64) for side in size)
    return height, width


def _prediction(prepared: _Input, outputs: Outputs, row: int, weathers: tuple[str, ...]) -> Prediction:
    saliency = outputs["saliency"][row].copy()  # A view would keep the batch's pinned memory.
    if math.isnan(saliency.max()):
        raise MMWXSODError("The network's output is not a number. If its weights are sound, use the precision fp32.")
    scores = dict(zip(weathers, outputs["weather"][row].tolist(), strict=True)) if "weather" in outputs else None
    severity = float(outputs["severity"][row]) if "severity" in outputs else None
    return Prediction(
        prepared.size, max(scores, key=scores.__getitem__) if scores else None, scores, severity, saliency
    )
