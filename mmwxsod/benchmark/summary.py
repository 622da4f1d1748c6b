"""From the measures of images to the scores of a set, in constant memory."""

from collections import defaultdict
from typing import Any

import numpy as np

from mmwxsod.benchmark.measures import CURVES, Measures, f_measure
from mmwxsod.benchmark.object_size import SIZES, size_class
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import WEATHERS

# What a set sums over its images: 1, MAE, S, adaptive F and E, whether weighted F was measured, its value, the curves.
_SCALARS = 7
TERMS = _SCALARS + len(CURVES) * 256


def terms_of(measures: Measures) -> np.ndarray:
    """(TERMS,): what one image adds to the sums of a set."""
    m = measures
    return np.concatenate(((1, m.mae, m.s, m.f_adp, m.e_adp, m.wf is not None, m.wf or 0), m.curves), axis=None)


def scores_of(sums: np.ndarray) -> dict[str, np.ndarray]:
    """The scores (...) of sets, from their sums (..., TERMS)."""
    means = sums / sums[..., :1]
    _, mae, s, f_adp, e_adp, with_wf, wf = np.moveaxis(means[..., :_SCALARS], -1, 0)
    precision, recall, f, e = np.split(means[..., _SCALARS:], len(CURVES), axis=-1)
    scores = dict(mae=mae, s=s, f_adp=f_adp, f_mean=f.mean(-1), f_max=f.max(-1))
    scores |= dict(f_max_pooled=f_measure(precision, recall).max(-1), e_adp=e_adp, e_mean=e.mean(-1), e_max=e.max(-1))
    return scores | dict(wf=wf) if np.all(with_wf == 1) else scores


class Summary:
    """The scores and mean curves of the images added so far."""

    def __init__(self) -> None:
        self.sums = np.zeros(TERMS)

    def add(self, measures: Measures) -> None:
        self.sums += terms_of(measures)

    def scores(self) -> dict[str, float]:
        """`n mae s f_adp f_mean f_max f_max_pooled e_adp e_mean e_max`, and `wf` if every image has it."""
        return {"n": self._count()} | {name: float(value) for name, value in scores_of(self.sums).items()}

    def curves(self) -> dict[str, np.ndarray]:
        """`precision recall f e`, each (256,) by ascending threshold."""
        return dict(zip(CURVES, self.sums[_SCALARS:].reshape(-1, 256) / self._count(), strict=True))

    def _count(self) -> int:
        if not self.sums[0]:
            raise MMWXSODError("There are no images to score.")
        return int(self.sums[0])


class GroupedSummary:
    """A `Summary` of all the images, one for each weather, and one for each object size."""

    def __init__(self) -> None:
        self.all = Summary()
        self.by_weather: dict[str, Summary] = defaultdict(Summary)
        self.by_size: dict[str, Summary] = defaultdict(Summary)

    def add(self, measures: Measures, weather: str | None = None) -> None:
        """An image of unknown weather counts in no weather."""
        terms = terms_of(measures)
        self.all.sums += terms
        self.by_size[size_class(measures.object_fraction)].sums += terms
        if weather is not None:
            self.by_weather[weather].sums += terms

    def scores(self, by_size: bool = False) -> dict[str, Any]:
        """`{"all": scores, "by_weather": {weather: scores}}`, and `"by_size"` on request. Empty groups are left out."""
        scores = {"all": self.all.scores(), "by_weather": _in_order(self.by_weather, WEATHERS)}
        return scores | {"by_size": _in_order(self.by_size, SIZES)} if by_size else scores


def _in_order(groups: dict[str, Summary], order: tuple[str, ...]) -> dict[str, dict[str, float]]:
    return {name: groups[name].scores() for name in (*order, *sorted(set(groups) - set(order))) if name in groups}
