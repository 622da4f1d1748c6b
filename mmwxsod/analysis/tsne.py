"""t-SNE of a model's embeddings, by weather (the paper's Figure 10) or by dataset (Figure 4)."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmwxsod.analysis.figures import WEATHER_COLOURS, saved_figure
from mmwxsod.analysis.internals import Embedding, Internals
from mmwxsod.analysis.photos import weather_of
from mmwxsod.benchmark.tables import Column, Table, printable, write_csv
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike

FEWEST, MOST = 5, 50_000  # points in a panel
UNKNOWN = "unknown"
COLUMNS = {"neighbour_accuracy": Column("Neighbour acc.", 1), "silhouette": Column("Silhouette", 1)}


class Panel(NamedTuple):
    photos: Sequence[Path]
    labels: Sequence[str]
    points: np.ndarray  # (N, 2)
    scores: dict[str, Any]


def make_panels(
    models: Mapping[str, Internals],
    datasets: Mapping[str, Sequence[Path]],
    by_weather: bool,
    kind: Embedding = "weather",
    perplexity: float = 30,
    seed: int = 0,
) -> list[dict[str, Panel]]:
    """Rows of panels by title, one for each model. By weather each dataset has a row; otherwise they share one."""
    if find_spec("sklearn") is None:
        raise MMWXSODError("t-SNE needs scikit-learn: run `pip install scikit-learn`.")
    from sklearn.manifold import TSNE

    groups = {"": [(photo, name) for name, photos in datasets.items() for photo in photos]}
    if by_weather:
        groups = {name: [(photo, weather_of(photo) or UNKNOWN) for photo in each] for name, each in datasets.items()}
    for group in groups.values():
        if not FEWEST <= len(group) <= MOST:
            raise MMWXSODError(
                f"t-SNE takes {FEWEST} to {MOST:,} images, not the {len(group):,} of {group[0][0].parent}."
            )
    rows: list[dict[str, Panel]] = []
    for dataset, group in groups.items():
        photos, labels = zip(*group, strict=True)
        rows.append({})
        for name, model in models.items():
            embeddings = model.embed(photos, kind)
            if not np.ptp(embeddings, axis=0).any():  # scikit-learn would divide by their spread.
                raise MMWXSODError(f"{name} gives every image of {photos[0].parent} the same embedding.")
            points = TSNE(perplexity=min(perplexity, (len(photos) - 1) / 3), random_state=seed).fit_transform(
                embeddings
            )
            title = f"{name} on {dataset}" if dataset else name
            rows[-1][title] = Panel(photos, labels, points, {"n": len(photos), **separation(embeddings, labels)})
    return rows


def separation(embeddings: np.ndarray, labels: Sequence[str]) -> dict[str, float | None]:
    """How far apart the labels lie before t-SNE, whose own distances mean little. Unknown weather is left out."""
    from sklearn.metrics import silhouette_score
    from sklearn.neighbors import NearestNeighbors

    known = np.array(labels) != UNKNOWN
    embeddings, classes = embeddings[known], np.array(labels)[known]
    if not 1 < len(set(classes)) < len(classes):
        return dict.fromkeys(COLUMNS)
    nearest = NearestNeighbors(n_neighbors=1).fit(embeddings).kneighbors(return_distance=False)[:, 0]
    accuracy = float(np.mean(classes[nearest] == classes))
    return {"neighbour_accuracy": accuracy, "silhouette": float(silhouette_score(embeddings, classes))}


def write_tsne(rows: Sequence[Mapping[str, Panel]], out: PathLike) -> Table:
    """Write tsne.{png,pdf}, the scores as tsne.{csv,md,tex}, and tsne-points.csv in `out`."""
    panels = {title: panel for row in rows for title, panel in row.items()}
    labels = list(dict.fromkeys(label for panel in panels.values() for label in panel.labels))
    colours = {label: f"C{index % 10}" for index, label in enumerate(labels)}
    if set(labels) <= (weathers := {**WEATHER_COLOURS, UNKNOWN: "silver"}).keys():
        colours = {label: colour for label, colour in weathers.items() if label in labels}
    size = (4 * len(rows[0]) + 0.7 + 0.08 * max(map(len, labels)), 4.1 * len(rows))
    with saved_figure(Path(out, "tsne"), size) as figure:
        grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, subplot_kw=dict(xticks=[], yticks=[]))
        for axes, (title, panel) in zip(grid.flat, panels.items(), strict=True):
            area = np.clip(6000 / len(panel.points), 2, 24)
            marks = [
                axes.scatter(*panel.points[np.array(panel.labels) == label].T, area, colour, alpha=0.75, linewidths=0)
                for label, colour in colours.items()
            ]
            axes.set_title(printable(title), fontsize=10)
        legend = [printable(label) for label in colours]
        figure.legend(marks, legend, loc="outside right upper", frameon=False, markerscale=(40 / area) ** 0.5)
    points = (
        (title, str(photo), label, *point)
        for title, panel in panels.items()
        for photo, label, point in zip(panel.photos, panel.labels, panel.points.tolist(), strict=True)
    )
    write_csv(Path(out, "tsne-points.csv"), [("panel", "image", "label", "x", "y"), *points])
    table = Table(
        {title: panel.scores for title, panel in panels.items()}, label="Panel", ranked=False, columns=COLUMNS
    )
    table.write(Path(out, "tsne"))
    return table
