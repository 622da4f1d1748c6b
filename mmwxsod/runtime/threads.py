"""Keeping torch and OpenCV to the calling thread. It is a setting of the whole process, so only commands use it."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch


@contextmanager
def one_thread() -> Iterator[None]:
    """For work that has threads of its own, or that is timed on one core."""
    in_torch, in_opencv = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(in_torch)
        cv2.setNumThreads(in_opencv)
