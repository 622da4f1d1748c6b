"""The weather confusion matrix."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmwxsod.analysis.figures import saved_figure
from mmwxsod.analysis.photos import weather_of
from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.benchmark.tables import Column, Table
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.files import PathLike, write_text


def count_confusion(predictor: Predictor, photos: Sequence[Path]) -> np.ndarray:
    """(9, 9) counts, true by predicted, in the order of `WEATHERS`."""
    if unnamed := [photo for photo in photos if weather_of(photo) is None]:
        raise MMWXSODError(
            f"The weather of {name_some(unnamed, 3)} is unknown. Name photos as in 0012_fog.jpg or fog/0012.jpg, with "
            f"one of {', '.join(WEATHERS)}."
        )
    counts = np.zeros((len(WEATHERS), len(WEATHERS)), int)
    for photo, prediction in zip(tqdm(photos, unit="", disable=None), predictor.stream(photos), strict=True):
        if prediction.weather is None:
            raise MMWXSODError("This model has no weather classifier.")
        counts[WEATHERS.index(str(weather_of(photo))), WEATHERS.index(prediction.weather)] += 1
    return counts


def write_confusion(counts: np.ndarray, out: PathLike) -> Table:
    """Write confusion.{json,png,pdf} in `out`. Returns the rows of the weathers that occur."""
    present = np.flatnonzero(counts.any(1))
    names, rows, accuracy = [WEATHERS[i] for i in present], counts[present], float(counts.trace() / counts.sum())
    shares = rows / rows.sum(1, keepdims=True)
    numbers = {"format_version": 1, "weathers": WEATHERS, "confusion": counts.tolist(), "accuracy": accuracy}
    write_text(Path(out, "confusion.json"), json.dumps(numbers))
    summary = f"Weather accuracy {accuracy:.4f} on {counts.sum():,} images"
    with saved_figure(Path(out, "confusion"), (6.2, 1.6 + 0.45 * max(len(names), 3))) as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="Share of the row")
        for (y, x), count in np.ndenumerate(rows):
            colour = "white" if shares[y, x] > 0.6 else "black"
            axes.text(x, y, str(count or ""), color=colour, ha="center", va="center", fontsize=9)
        axes.set_xticks(range(len(WEATHERS)), WEATHERS, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted", ylabel="True", title=summary)
    cells = {
        name: {**dict(zip(WEATHERS, row, strict=True)), "recall": row[WEATHERS.index(name)] / sum(row)}
        for name, row in zip(names, rows.tolist(), strict=True)
    }
    return Table(cells, summary, "True \\ predicted", ranked=False, columns={"recall": Column("Recall")})
