"""Laying small fields over a picture of any size, in little memory."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]

_STRIP_PIXELS = 2**18


def strips(images: Tensor) -> Iterator[tuple[Tensor, Callable[[Tensor], Tensor]]]:
    """Views of a few rows of `images` (B, C, H, W), each with a function that gives a field's values on those rows.

    Painting them in turn keeps the temporaries small. A GPU gets one strip, since each costs a launch of every kernel.
    """
    height, width = images.shape[2:]
    step = max(_STRIP_PIXELS // width, 1) if images.is_cpu else height
    for top in range(0, height, step):
        rows = slice(top, top + step)
        yield images[:, :, rows], partial(resize, size=(height, width), rows=rows)


def resize(field: Tensor, size: Size, rows: slice = slice(None)) -> Tensor:
    """`rows` of `field` (B, C, h, w) at `size`: bilinear, or by area where that would alias."""
    if field.shape[2:] == size:
        return field[:, :, rows]
    if field.shape[2] >= size[0] or not field.is_cpu:
        return interpolate(field, size, "area" if field.shape[2] > 1.5 * size[0] else "bilinear")[:, :, rows]
    # One axis at a time makes only the rows asked for, and takes a CPU half as long or less.
    above, below, weight = (each[rows] for each in _neighbours(field.shape[2], size[0]))
    first, last = int(above[0]), int(below[-1])
    wide = F.interpolate(field[:, :, first : last + 1].flatten(0, 1), size[1], mode="linear")
    wide = wide.unflatten(0, field.shape[:2])
    return wide.index_select(2, above - first).lerp_(wide.index_select(2, below - first), weight)


def interpolate(images: Tensor, size: Size, mode: str, antialias: bool = False) -> Tensor:
    """`F.interpolate`, plane by plane. Given three channels and one thread, it would copy them to another layout."""
    planes = F.interpolate(images.flatten(0, 1)[:, None], size, mode=mode, antialias=antialias)
    return planes.view(*images.shape[:2], *size)


@lru_cache(64)
def _neighbours(old: int, new: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each new row, the old rows above and below it (new,), and the weight of the lower one (new, 1)."""
    place = ((torch.arange(new, dtype=torch.float64, device="cpu") + 0.5) * old / new - 0.5).clamp_(0, old - 1)
    return place.long(), place.ceil().long(), place.frac().float()[:, None]
