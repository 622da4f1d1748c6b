"""What is kept of one method on one split: its scores, per group and per image, and their uncertainty."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from mmwxsod.benchmark.means import mean_scores
from mmwxsod.benchmark.measures import Measures
from mmwxsod.benchmark.object_size import size_class
from mmwxsod.benchmark.statistics import Bootstrap, Difference, Interval, Replicates, interval, paired_test
from mmwxsod.benchmark.summary import GroupedSummary, terms_of
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import split_stem

ALL = "all"
Intervals = bool | Literal["by_group"]  # Bootstrap nothing, the whole set, or each weather and size too.


class Result:
    """Gathers `(name, measures, whether the map was resized)` for each image. A name's ending gives its weather."""

    def __init__(self, images: Iterable[tuple[str, Measures, bool]], intervals: Intervals = False) -> None:
        self.summary = GroupedSummary()
        self.names: list[str] = []
        self.resized: list[str] = []
        columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
        # Enough bins that each scene of WXSOD's real set, and of each weather in both its test sets, has its own.
        bootstraps: dict[str, Bootstrap] = defaultdict(lambda: Bootstrap(256), {ALL: Bootstrap(1024)})
        for name, measures, resized in images:
            scene, weather = split_stem(name)
            self.names.append(name)
            if resized:
                self.resized.append(name)
            self.summary.add(measures, weather)
            for key, value in _own_scores(measures).items():
                columns[key].append(value)
            if intervals:
                terms = terms_of(measures).astype(np.float32)
                groups = (weather, size_class(measures.object_fraction)) if intervals == "by_group" else ()
                for group in filter(None, (ALL, *groups)):
                    bootstraps[group].add(terms, scene)
        if not self.names:
            raise MMWXSODError("There are no images to score.")
        #: Columns (n,) in the order of `names`. An image's `f_max` and `e_max` are at its own best threshold.
        self.per_image = {key: np.asarray(column) for key, column in columns.items()}
        self._replicates = {group: bootstrap.replicates() for group, bootstrap in bootstraps.items() if intervals}

    def scores(self, by_size: bool = False) -> dict[str, Any]:
        """`{"all": scores, "by_weather": {weather: scores}}`, and `"by_size"` on request."""
        return self.summary.scores(by_size)

    def curves(self) -> dict[str, np.ndarray]:
        """The mean `precision recall f e`, each (256,) by ascending threshold."""
        return self.summary.all.curves()

    def replicates(self, group: str = ALL) -> Replicates:
        """Each score on the resampled sets, for all images, a weather or a size. Empty for fewer than 10 scenes."""
        if group not in self._replicates:
            self.group_scores(group)
            needed = True if group == ALL else "by_group"
            raise MMWXSODError(f"Intervals and paired tests on {group} images need scoring with intervals={needed!r}.")
        return self._replicates[group]

    def intervals(self, group: str = ALL) -> dict[str, Interval]:
        """The 95% interval of each score, for all images, a weather or a size. Empty for fewer than 10 scenes."""
        return {key: interval(replicates) for key, replicates in self.replicates(group).items()}

    def compare(self, other: "Result", group: str = ALL, measures: Sequence[str] = ()) -> dict[str, Difference]:
        """Each of `measures`, or each score, less `other`'s, with a paired test. Empty for fewer than 10 scenes."""
        same_masks = np.array_equal(self.per_image["object_fraction"], other.per_image["object_fraction"])
        if self.names != other.names or not same_masks:
            raise MMWXSODError("A paired test needs both methods scored on the same masks, in the same order.")
        resampled, others = self.replicates(group), other.replicates(group)
        ours, theirs = self.group_scores(group), other.group_scores(group)
        keys = [key for key in measures or resampled if key in resampled and key in others]
        return {key: paired_test(ours[key] - theirs[key], resampled[key], others[key]) for key in keys}

    def group_scores(self, group: str = ALL) -> dict[str, float]:
        """The scores of all images, a weather or a size."""
        groups = {ALL: self.summary.all, **self.summary.by_weather, **self.summary.by_size}
        if group not in groups:
            raise MMWXSODError(f"No image is in the group {group!r}. The groups are {', '.join(groups)}.")
        return groups[group].scores()


class MeanResult(Result):
    """The mean of one method's training runs on one split. Its intervals still cover only the choice of images."""

    def __init__(self, runs: Sequence[Result]) -> None:
        self.runs = runs
        self.names, self.resized = runs[0].names, runs[0].resized
        self.per_image = _mean_arrays([run.per_image for run in runs])
        self.per_image["object_fraction"] = runs[0].per_image["object_fraction"]  # A mean would round it.
        # Every run has the same draws, so these are the replicates of the mean.
        self._replicates = {
            group: _mean_arrays([run.replicates(group) for run in runs]) for group in runs[0]._replicates
        }

    def scores(self, by_size: bool = False) -> dict[str, Any]:
        return mean_scores([run.scores(by_size) for run in self.runs])

    def curves(self) -> dict[str, np.ndarray]:
        return _mean_arrays([run.curves() for run in self.runs])

    def group_scores(self, group: str = ALL) -> dict[str, float]:
        return mean_scores([run.group_scores(group) for run in self.runs])


def _mean_arrays(runs: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {key: np.mean([run[key] for run in runs], axis=0) for key in runs[0]}


def _own_scores(measures: Measures) -> dict[str, float]:
    f_and_e = measures.curves[2:]
    (f_mean, e_mean), (f_max, e_max) = (f_and_e.sum(axis=1) / 256).tolist(), f_and_e.max(axis=1).tolist()
    scores = dict(object_fraction=measures.object_fraction, mae=measures.mae, s=measures.s)
    scores |= dict(f_adp=measures.f_adp, f_mean=f_mean, f_max=f_max, e_adp=measures.e_adp, e_mean=e_mean, e_max=e_max)
    return scores if measures.wf is None else scores | dict(wf=measures.wf)
