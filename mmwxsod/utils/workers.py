"""Running a job on many files."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
from tqdm import tqdm

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.overlap import ahead

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads, because the codecs and torch release the GIL, and none outlives a kill. Past 8 they would queue for it.
DEFAULT_WORKERS = min(cv2.getNumberOfCPUs(), 8)


def map_files(job: Callable[[Item], Result], items: Collection[Item], workers: int, title: str) -> Iterator[Result]:
    """The results in order, with a progress bar. Few jobs are queued, so memory is flat and an error stops at once."""
    if workers < 1:
        raise MMWXSODError(f"There must be at least one worker, not {workers}.")
    with ThreadPoolExecutor(workers) as pool:
        futures = ahead((pool.submit(job, item) for item in items), 2 * workers)
        for future in tqdm(futures, title, len(items), unit="", disable=None):
            yield future.result()
