"""The weather confusion matrix."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmwxsod.analysis.figures import saved_figure
from mmwxsod.analysis.photos import weather_of
from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.benchmark.confusion import accuracies, confusion_matrix
from mmwxsod.benchmark.tables import Column, Table
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.files import PathLike, write_text


def count_confusion(predictor: Predictor, photos: Sequence[Path]) -> np.ndarray:
    """Counts, true by predicted, in the order of `predictor.weathers`. Photos of another weather are left out."""
    if not predictor.weathers:
        raise MMWXSODError("This model has no weather classifier.")
    known = list(dict.fromkeys((*predictor.weathers, *WEATHERS)))
    true = [weather_of(photo, known) for photo in photos]
    if unnamed := [photo for photo, weather in zip(photos, true, strict=True) if weather is None]:
        raise MMWXSODError(
            f"The weather of {name_some(unnamed, 3)} is unknown. Name photos as in 0012_fog.jpg or fog/0012.jpg, with "
            f"one of {', '.join(known)}."
        )
    predicted = (prediction.weather for prediction in predictor.stream(photos))
    counts = confusion_matrix(zip(tqdm(true, unit="", disable=None), predicted, strict=True), predictor.weathers)
    if not counts.any():
        raise MMWXSODError(f"No photo is of a weather that this model names: {', '.join(predictor.weathers)}.")
    return counts


def write_confusion(counts: np.ndarray, weathers: Sequence[str], out: PathLike) -> Table:
    """Write confusion.{json,png,pdf} in `out`. Returns the rows of the weathers that occur."""
    accuracy, recalls = accuracies(counts, weathers)
    names, rows = list(recalls), counts[counts.any(1)]
    shares = rows / rows.sum(1, keepdims=True)
    numbers = {"format_version": 1, "weathers": list(weathers), "confusion": counts.tolist(), "accuracy": accuracy}
    write_text(Path(out, "confusion.json"), json.dumps(numbers))
    summary = f"Weather accuracy {accuracy:.4f} on {counts.sum():,} images"
    with saved_figure(Path(out, "confusion"), (6.2, 1.6 + 0.45 * max(len(names), 3))) as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="Share of the row")
        for (y, x), count in np.ndenumerate(rows):
            colour = "white" if shares[y, x] > 0.6 else "black"
            axes.text(x, y, str(count or ""), color=colour, ha="center", va="center", fontsize=9)
        axes.set_xticks(range(len(weathers)), weathers, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted", ylabel="True", title=summary)
    cells = {
        name: {**dict(zip(weathers, row, strict=True)), "recall": recalls[name]}
        for name, row in zip(names, rows.tolist(), strict=True)
    }
    return Table(cells, summary, "True \\ predicted", ranked=False, columns={"recall": Column("Recall")})
