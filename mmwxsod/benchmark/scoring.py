"""Scoring a method's maps, as arrays or as folders."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmwxsod.benchmark.entries import Entry, Folders, find_entries
from mmwxsod.benchmark.measures import Measures, measure_labels
from mmwxsod.benchmark.results import Intervals, Result
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import labels_of, read_labels, read_map, resize_image, to_levels
from mmwxsod.images.masks import require_a_label
from mmwxsod.utils.folders import mask_names
from mmwxsod.utils.mask_folders import survey_masks
from mmwxsod.utils.overlap import ahead

Scored = tuple[str, Measures, bool]  # An image's name, its measures, and whether its map was resized.

_BATCH = 16
_MAX_THREADS = 4  # About a quarter of the work holds the interpreter's lock, so more would only queue for it.


def score_arrays(
    predictions: Iterable[ArrayLike],
    masks: Iterable[ArrayLike],
    names: Sequence[str] | None = None,
    weighted_f: bool = False,
    intervals: Intervals = False,
) -> Result:
    """Score maps against masks, one pair at a time. Each is (H, W): integers 0..255, floats 0..1, or bool.

    `names` are stems such as `0012_fog`, which give the weather.
    """

    def scored() -> Iterator[Scored]:
        count = 0
        for count, (prediction, mask) in enumerate(zip_longest(predictions, masks), 1):
            if prediction is None or mask is None:
                raise MMWXSODError(f"Maps and masks differ in number: pair {count - 1} lacks one of them.")
            name = names[count - 1] if names is not None and count <= len(names) else str(count - 1)
            levels = _eight_bit(prediction, f"Map {name}")
            yield _score(name, levels, labels_of(_eight_bit(mask, f"Mask {name}")), weighted_f)
        if names is not None and len(names) != count:
            raise MMWXSODError(f"There are {len(names):,} names for {count:,} maps.")

    return Result(scored(), intervals)


def score_folders(
    predictions: Folders,
    masks: Folders,
    weighted_f: bool = False,
    intervals: Intervals = False,
) -> dict[str, Result]:
    """Score folders as `mmwxsod score` does. The keys are their names, or their shortest unique path suffixes."""
    entries = find_entries(predictions, masks)
    return {entry.name: result for entry, result in score_entries(entries, weighted_f, intervals).items()}


def score_entries(
    entries: Sequence[Entry], weighted_f: bool = False, intervals: Intervals = False, progress: bool = False
) -> dict[Entry, Result]:
    """Score each entry, once it is known that none lacks a map."""
    for entry in entries[1:]:
        entry.pairs()
    ignore_255 = {masks: survey_masks(masks) for masks in dict.fromkeys(entry.split.masks for entry in entries)}
    results = {}
    for entry in entries:
        pairs = entry.pairs()
        scored: Iterable[Scored] = _score_files(pairs, ignore_255[entry.split.masks], weighted_f)
        if progress:
            from tqdm import tqdm

            scored = tqdm(scored, entry.name, len(pairs), leave=False, unit="map")
        results[entry] = Result(scored, intervals)
    return results


def _score_files(pairs: Sequence[tuple[Path, Path]], ignore_255: bool, weighted_f: bool) -> Iterator[Scored]:
    """In order, and only a few batches ahead of the reader."""
    names = mask_names([mask for mask, _ in pairs])

    def score_pair(index: int) -> Scored:
        mask, prediction = pairs[index]
        labels = read_labels(mask, ignore_255)
        require_a_label(labels, mask)
        return _score(names[index], read_map(prediction), labels, weighted_f)

    def score_batch(start: int) -> list[Scored]:
        return [score_pair(index) for index in range(len(pairs))[start : start + _BATCH]]

    threads = min(cv2.getNumberOfCPUs(), _MAX_THREADS)  # Unlike os.cpu_count, it respects a container's share.
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(score_batch, start) for start in range(0, len(pairs), _BATCH))
        for future in ahead(futures, 2 * threads):
            yield from future.result()


def _score(name: str, prediction: np.ndarray, labels: np.ndarray, weighted_f: bool) -> Scored:
    if resized := prediction.shape != labels.shape:
        prediction = resize_image(prediction, (labels.shape[0], labels.shape[1]))
    return name, measure_labels(prediction, labels, weighted_f), resized


def _eight_bit(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 2 or not array.size:
        raise MMWXSODError(f"{name} has the shape {array.shape}, not (H, W). Pass a list or a stack of such arrays.")
    if array.dtype == np.uint8:
        return array
    top = 255 if array.dtype.kind in "iu" else 1
    if not 0 <= array.min() <= array.max() <= top:
        raise MMWXSODError(f"{name} is {array.dtype}, so it must lie in 0..{top}, not {array.min()}..{array.max()}.")
    return array.astype(np.uint8) if top == 255 else to_levels(array.astype(np.float32))
