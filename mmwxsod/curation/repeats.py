"""Finding photos that repeat, even resized, recompressed or in other weather."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import foreground_of

MAX_PHOTOS = 200_000  # Every pair is compared.

_BAND = 16
# Photos have most of their energy at low frequencies, and so does fog. Flattening the spectrum compares structure.
_WHITENING = np.hypot(*np.mgrid[:_BAND, :_BAND]).astype(np.float32)
_ALIKE = 0.95  # Correlation. A resized, recompressed copy has 0.98 or more.
_ALIKE_WITH_ONE_MASK = 0.5  # Weather lowers the correlation, but leaves the mask as it was.
_TILE = 1024


class Fingerprint(NamedTuple):
    structure: np.ndarray  # float16 (256,), of unit length, or zero for a blank photo
    outline: np.ndarray  # uint8 (16, 16): the mask in small


def fingerprint(image: np.ndarray, mask: np.ndarray | None) -> Fingerprint:
    small = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (36, 36), interpolation=cv2.INTER_AREA)
    inside = small[2:-2, 2:-2].astype(np.float32)  # A white frame would make any two photos alike.
    spectrum = (cv2.dct(inside)[:_BAND, :_BAND] * _WHITENING).ravel()
    foreground = np.zeros((1, 1), np.uint8) if mask is None else foreground_of(mask) * np.uint8(255)
    outline = cv2.resize(foreground, (_BAND, _BAND), interpolation=cv2.INTER_AREA)
    return Fingerprint((spectrum / max(float(np.linalg.norm(spectrum)), 1)).astype(np.float16), outline)


def check_count(count: int, where: object) -> None:
    if count > MAX_PHOTOS:
        raise MMWXSODError(f"{where} holds {count:,} images, and the limit is {MAX_PHOTOS:,}.")


def group_repeats(prints: Sequence[Fingerprint]) -> list[list[int]]:
    """The indices of `prints`, in order, with those of one photo in one group."""
    groups = [[index] for index in range(len(prints))]
    for first, second, likeness in _candidates(prints):
        if groups[first] is groups[second]:
            continue
        if likeness >= _ALIKE or _same_outline(prints[first].outline, prints[second].outline):
            smaller, larger = sorted((groups[first], groups[second]), key=len)
            larger += smaller
            for index in smaller:
                groups[index] = larger
    return sorted(sorted(group) for index, group in enumerate(groups) if group[0] == index)


def _candidates(prints: Sequence[Fingerprint]) -> Iterator[tuple[int, int, float]]:
    """The pairs that could be one photo, with their correlation. Tiles keep the memory flat."""
    structures = np.array([each.structure for each in prints])
    for top in range(0, len(prints), _TILE):
        rows = structures[top : top + _TILE].astype(np.float32)
        for left in range(top, len(prints), _TILE):
            likeness = rows @ structures[left : left + _TILE].astype(np.float32).T
            for flat in np.flatnonzero(likeness >= _ALIKE_WITH_ONE_MASK).tolist():
                row, column = divmod(flat, likeness.shape[1])
                if top + row < left + column:
                    yield top + row, left + column, likeness[row, column]


def _same_outline(first: np.ndarray, second: np.ndarray) -> bool:
    return cv2.norm(first, second, cv2.NORM_L1) < 0.01 * cv2.norm(first, cv2.NORM_L1)
