"""A model's accuracy against the severity of each weather, on clean photos that are given that weather."""

import zlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmwxsod.analysis.figures import WEATHER_COLOURS, saved_figure
from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.benchmark.measures import measure_labels
from mmwxsod.benchmark.summary import Summary
from mmwxsod.benchmark.tables import COLUMNS, Table, Value, write_csv
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import check_sizes, read_image, read_labels, to_levels
from mmwxsod.images.masks import require_a_label
from mmwxsod.synthesis.weather import weather_photo
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.mask_folders import survey_masks
from mmwxsod.utils.workers import DEFAULT_WORKERS, map_files

Pair = tuple[Path, Path]


class Condition(NamedTuple):
    weather: str
    severity: float


CLEAN = Condition("clean", 0.0)
Scores = dict[Condition, dict[str, float]]


def score_severities(
    predictor: Predictor, pairs: Sequence[Pair], weathers: Sequence[str], severities: Sequence[float], seed: int = 0
) -> Scores:
    """The scores of `CLEAN` and of each weather at each severity, with `weather_accuracy` and `estimated_severity`
    (and its `_std`) if the model has them. A photo keeps one look in each weather, so only the severity changes.
    """
    if not all(0 <= severity <= 1 for severity in severities):
        raise MMWXSODError(f"Severities run from 0 to 1, not {', '.join(map(str, severities))}.")
    conditions = [CLEAN, *(Condition(*each) for each in product(dict.fromkeys(weathers), sorted(set(severities))))]
    ignore_255 = {folder: survey_masks(folder) for folder in {mask.parent for _, mask in pairs}}

    @lru_cache(2)
    def read(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
        image, mask = read_image(pair[0]), read_labels(pair[1], ignore_255[pair[1].parent])
        check_sizes(image.shape, mask.shape, *pair)
        require_a_label(mask, pair[1])
        return image, mask

    def make(case: tuple[Pair, Condition]) -> tuple[np.ndarray, np.ndarray, Condition]:
        pair, condition = case
        image, mask = read(pair)
        look = zlib.crc32(ascii((seed, pair[0].stem, condition.weather)).encode())
        return weather_photo(image, *condition, look), mask, condition

    def images() -> Iterator[np.ndarray]:
        for image, mask, condition in map_files(make, list(product(pairs, conditions)), DEFAULT_WORKERS, "Scoring"):
            waiting.append((mask, condition))
            yield image

    waiting: deque[tuple[np.ndarray, Condition]] = deque()  # of the images that the predictor has read ahead
    summaries: dict[Condition, Summary] = defaultdict(Summary)
    hits, estimates = defaultdict(list), defaultdict(list)
    for prediction in predictor.stream(images()):
        mask, condition = waiting.popleft()
        summaries[condition].add(measure_labels(to_levels(prediction.saliency), mask))
        if prediction.weather is not None:
            hits[condition].append(prediction.weather == condition.weather)
        if prediction.severity is not None:
            estimates[condition].append(prediction.severity)

    scores = {condition: summary.scores() for condition, summary in summaries.items()}
    for condition, right in hits.items():
        scores[condition]["weather_accuracy"] = float(np.mean(right))
    for condition, values in estimates.items():
        scores[condition].update(
            estimated_severity=float(np.mean(values)), estimated_severity_std=float(np.std(values))
        )
    return scores


def write_severity(scores: Scores, out: PathLike) -> list[Table]:
    """Write severity.{csv,png,pdf} in `out`. Returns a table of weathers by severities for each panel."""
    header = (*Condition._fields, *scores[CLEAN])
    lines: list[Sequence[Value]] = [(*condition, *row.values()) for condition, row in scores.items()]
    write_csv(Path(out, "severity.csv"), [header, *lines])
    titles = {key: COLUMNS[key].heading for key in ("s", "mae", "weather_accuracy")}
    titles = {key: t for key, t in (titles | {"estimated_severity": "Estimated severity"}).items() if key in header}
    tables = []
    with saved_figure(Path(out, "severity"), (3.3 * len(titles) + 1.3, 3.4)) as figure:
        for axes, (key, title) in zip(figure.subplots(1, len(titles)), titles.items(), strict=True):
            curves: dict[str, dict[float, float]] = defaultdict(dict)
            for (weather, severity), row in scores.items():
                curves[weather][severity] = row[key]
            _draw(axes, curves, title, diagonal=key == "estimated_severity")
            rows = {name: {f"{x:g}": y for x, y in curve.items()} for name, curve in curves.items()}
            tables.append(Table(rows, f"{title} by severity", "Weather", ranked=False))
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return tables


def _draw(axes: Any, curves: dict[str, dict[float, float]], title: str, diagonal: bool) -> None:
    for weather, curve in curves.items():
        style = dict(color=WEATHER_COLOURS[weather], label=weather, linewidth=1.4)
        if weather == CLEAN.weather:
            axes.axhline(curve[CLEAN.severity], linestyle="--", **style)
        else:
            axes.plot(list(curve), list(curve.values()), "o-", markersize=3, **style)
    if diagonal:
        axes.plot((0, 1), (0, 1), ":", color="black", linewidth=1)
    axes.set(xlabel="Severity", title=title, xlim=(-0.03, 1.03))
    axes.grid(alpha=0.3)
