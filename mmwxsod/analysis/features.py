"""Feature maps before and after the MSFM, or a light model's decoder stages (the paper's Figure 9)."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from mmwxsod.analysis.figures import saved_figure
from mmwxsod.analysis.internals import Activity, Internals
from mmwxsod.benchmark.tables import Value, printable, write_csv
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image
from mmwxsod.utils.files import PathLike, refuse_overwrite

HEADER = ("image", "model", "side", "level", "height", "width", "min", "max", "object", "background")


def write_features(models: Mapping[str, Internals], photos: Sequence[Path], out: PathLike) -> None:
    """Write `<stem>-features.png` and .pdf for each photo, and features.csv, in `out`."""
    by_stem: dict[str, Path] = {}
    for photo in photos:
        if by_stem.setdefault(photo.stem.casefold(), photo) != photo:
            raise MMWXSODError(
                f"{by_stem[photo.stem.casefold()]} and {photo} share a stem, so one picture would be lost."
            )
    refuse_overwrite(out, *{photo.parent for photo in photos})
    rows: list[Sequence[Value]] = [HEADER]
    for photo in tqdm(by_stem.values(), "Drawing", unit="", disable=None):
        image = read_image(photo)
        activities = {name: model.activity(image) for name, model in models.items()}
        _draw(image, activities, Path(out, f"{photo.stem}-features"))
        rows += [(photo.name, name, *row) for name, activity in activities.items() for row in _numbers(activity)]
    write_csv(Path(out, "features.csv"), rows)


def _numbers(activity: Activity) -> Iterator[tuple[Value, ...]]:
    """Each map's range, and its means over the predicted object and over the rest."""
    for side, maps in (("before", activity.before), ("after", activity.after)):
        for level, x in enumerate(maps, 1):
            share = cv2.resize(activity.saliency, x.shape[::-1], interpolation=cv2.INTER_AREA).clip(0, 1)
            means = (float(np.average(x, weights=w)) if w.any() else None for w in (share, 1 - share))
            yield side, level, *x.shape, float(x.min()), float(x.max()), *means


def _draw(image: np.ndarray, activities: Mapping[str, Activity], stem: Path) -> None:
    """Two rows for each model: the photo and its levels before, then the prediction and its levels after."""
    columns = 1 + max(len(activity.before) for activity in activities.values())
    aspect = float(np.clip(image.shape[0] / image.shape[1], 0.4, 1.6))
    photo = resize_image(image, (round(400 * aspect), 400))
    with saved_figure(stem, (2 * columns, (4 * aspect + 0.8) * len(activities))) as figure:
        blocks = figure.subfigures(len(activities), squeeze=False)[:, 0]
        for block, (name, activity) in zip(blocks, activities.items(), strict=True):
            block.suptitle(printable(name), fontweight="bold")
            top, bottom = block.subplots(2, columns, subplot_kw=dict(box_aspect=aspect))
            for axes in (*top, *bottom):
                axes.set_axis_off()
            top[0].imshow(photo, aspect="auto")
            top[0].set_title("Photo", fontsize=8)
            bottom[0].imshow(activity.saliency, cmap="gray", vmin=0, vmax=1, aspect="auto")
            bottom[0].set_title("Prediction", fontsize=8)
            for row, side, maps in ((top, "Before", activity.before), (bottom, "After", activity.after)):
                for axes, x in zip(row[1:], maps, strict=False):
                    low, high = np.percentile(x, (1, 99))  # A few extreme cells would flatten the rest.
                    axes.imshow(x, cmap="inferno", vmin=low, vmax=high, aspect="auto", interpolation="nearest")
                    axes.set_title(f"{side} {activity.part}, {x.shape[0]}x{x.shape[1]}", fontsize=8)
