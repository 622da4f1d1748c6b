"""Finding photos that repeat, even resized, recompressed, mirrored left to right or in other weather."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmwxsod.curation.groups import Groups
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import foreground_of

MAX_PHOTOS = 200_000  # Photos with no repeats must all be compared with each other.

_BAND = 16
# Photos have most of their energy at low frequencies, and so does fog. Flattening the spectrum compares structure.
_WHITENING = np.hypot(*np.mgrid[:_BAND, :_BAND]).astype(np.float32)
_ALIKE = 0.95  # Correlation. A resized, recompressed copy has 0.98 or more.
_ALIKE_WITH_ONE_MASK = 0.5  # Weather lowers the correlation, but leaves the mask as it was.
_OUTLINE_SLACK = 0.01  # Two masks are one if they differ in less than this share of the earlier one's area.
_ROWS, _COLUMNS = 512, 1024  # Of the pairs compared at once
_OUTLINES = 4096  # Pairs of them at once
_BUCKET = 64  # A set of outlines this small is divided no further.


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
    """The indices of `prints`, in order, with those of one photo in one group.

    The groups are those that comparing every pair would give. A pair is left out only if it is already in one group,
    or if a bound proves that it is no match.
    """
    if not prints:
        return []
    search = _Search(prints)
    # Structure alone comes second: it has no buckets, so it gains most from the groups already found.
    for bucket in _buckets(search.outlines[1].reshape(-1, _BAND, _BAND)):
        search.link(bucket, by_mask=True)
    search.link(np.arange(len(prints)), by_mask=False)
    return search.groups.lists()


class _Search:
    """The fingerprints as arrays, and the groups found so far.

    Mirroring a photo negates its odd horizontal frequencies. So the correlation of two photos is the sum of an even
    part and an odd part, and with one of them mirrored it is the difference.
    """

    def __init__(self, prints: Sequence[Fingerprint]) -> None:
        structures = np.array([each.structure for each in prints]).reshape(len(prints), -1, 2)
        self.structures = np.ascontiguousarray(structures.transpose(2, 0, 1), np.float32)  # (even or odd, N, 128)
        self.squares = np.einsum("pnk,pnk->n", self.structures, self.structures)
        outlines = np.array([each.outline for each in prints])
        self.outlines = {mirror: outlines[..., ::mirror].reshape(len(prints), -1) for mirror in (1, -1)}
        self.areas = outlines.sum((1, 2))
        self.groups = Groups(len(prints))

    def link(self, waiting: np.ndarray, by_mask: bool) -> None:
        """Join those of the photos `waiting` that match, by their structure alone or with the help of their masks."""
        least = _ALIKE_WITH_ONE_MASK if by_mask else _ALIKE
        while len(waiting):
            labels = self.groups.labels(waiting)
            groups, sizes = np.unique(labels, return_counts=True)
            # The largest group goes first: as it grows, ever fewer photos are left outside it to compare it with.
            # Its newest members lead, because they lie at its edge.
            is_inside = labels == groups[sizes.argmax()]
            waiting = np.concatenate([waiting[is_inside][::-1], waiting[~is_inside]])
            rows = waiting[:_ROWS]
            others = self._within_reach(rows, waiting[sizes.max() :] if sizes.max() >= len(rows) else waiting, least)
            for left in range(0, len(others), _COLUMNS):
                self._compare(rows, others[left : left + _COLUMNS], least, by_mask)
            waiting = waiting[_ROWS:]

    def _within_reach(self, rows: np.ndarray, others: np.ndarray, least: float) -> np.ndarray:
        """Those of `others` that the triangle inequality allows to correlate by `least` with one of `rows`."""
        centre = self.structures[:, rows].mean(1)

        def distances(photos: np.ndarray) -> np.ndarray:
            tiles = np.split(photos, range(_COLUMNS, len(photos), _COLUMNS))
            even, odd = np.hstack([(self.structures.take(tile, 1) @ centre[..., None])[..., 0] for tile in tiles])
            return np.sqrt(np.maximum(self.squares[photos] + np.vdot(centre, centre) - 2 * (even + abs(odd)), 0))

        reach = np.sqrt(2 - 2 * least) + 0.02  # float16 leaves a structure only near unit length.
        return others[distances(others) <= distances(rows).max() + reach]

    def _compare(self, rows: np.ndarray, columns: np.ndarray, least: float, by_mask: bool) -> None:
        even, odd = self.structures.take(rows, 1) @ self.structures.take(columns, 1).transpose(0, 2, 1)
        for mirror in (1, -1):
            is_alike = (even + odd if mirror == 1 else even - odd) >= least
            if not is_alike.any():
                continue
            is_alike &= self.groups.labels(rows)[:, None] != self.groups.labels(columns)
            row, column = np.divmod(np.flatnonzero(is_alike), len(columns))
            if by_mask:
                self._join_same_outlines(rows[row], columns[column], mirror)
            else:
                self.groups.join(rows[row], columns[column])

    def _join_same_outlines(self, firsts: np.ndarray, seconds: np.ndarray, mirror: int) -> None:
        for start in range(0, len(firsts), _OUTLINES):
            first, second = firsts[start : start + _OUTLINES], seconds[start : start + _OUTLINES]
            ours, theirs = self.outlines[1][first], self.outlines[mirror][second]
            gaps = cv2.reduce(cv2.absdiff(ours, theirs), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
            is_same = gaps < _OUTLINE_SLACK * self.areas[np.minimum(first, second)]
            self.groups.join(first[is_same], second[is_same])


def _buckets(outlines: np.ndarray) -> Iterator[np.ndarray]:
    """Small, overlapping sets of indices. Any two outlines that are the same, mirrored or not, share a set."""
    # The area in each of 24 symmetric regions. Two outlines differ at least as much as they do in any one region.
    by_row, by_column = outlines.sum(2, np.float32), outlines.sum(1, np.float32)
    regions = np.hstack([by_row.cumsum(1), (by_column + by_column[:, ::-1])[:, : _BAND // 2].cumsum(1)])
    slack = regions[:, -1:] * (_OUTLINE_SLACK / (2 - 2 * _OUTLINE_SLACK))  # Each one's half of the allowed difference
    pending = [np.flatnonzero(slack)]  # An empty mask matches none.
    while pending:
        members = pending.pop()
        if len(members) > _BUCKET:
            offsets = regions[members] - np.median(regions[members[:: len(members) // _BUCKET]], 0)
            below, above = offsets <= slack[members], offsets >= -slack[members]
            pairs = below.sum(0) ** 2 + above.sum(0) ** 2
            if pairs.min() < 0.9 * len(members) ** 2:
                pending += members[below[:, pairs.argmin()]], members[above[:, pairs.argmin()]]
                continue
        yield members
