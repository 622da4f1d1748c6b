"""The methods' maps side by side, as a PDF for print (the paper's Figures 7 and 8)."""

import io
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mmwxsod.benchmark.comparison import Comparison
from mmwxsod.benchmark.entries import ScoredSplit
from mmwxsod.benchmark.glossary import group_name
from mmwxsod.benchmark.pictures import Pictures, pick_examples
from mmwxsod.benchmark.plot_style import drawable, plot_style
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import SUFFIXES
from mmwxsod.taxonomy import split_stem
from mmwxsod.utils.folders import images_by_stem, mask_names

_SIDE = 384  # Pixels, for a picture that is an inch wide.
_GAP = 0.04  # Inches between pictures.


def check_chosen(chosen: Sequence[str], splits: Iterable[ScoredSplit]) -> None:
    """Stop if an image that was chosen for the figure is in no split."""
    if chosen:
        names = (split.only or mask_names(list(images_by_stem(split.masks).values())) for split in splits)
        stems = {unicodedata.normalize("NFC", name) for each in names for name in each}
        if missing := [name for name in chosen if _stem(name) not in stems]:
            raise MMWXSODError(f"No test set has {name_some(missing)}. Its images are {name_some(sorted(stems), 3)}.")


def pick_rows(comparison: Comparison, chosen: Sequence[str], count: int) -> list[int]:
    """The indices of the `chosen` images that this split has, or else of those where the methods differ most.

    That is where their S has the largest deviation, with each scene once. One method gets a spread of good and bad.
    """
    names = comparison.results[comparison.first].names
    indices = {unicodedata.normalize("NFC", name): index for index, name in enumerate(names)}
    if rows := [indices[stem] for stem in dict.fromkeys(map(_stem, chosen)) if stem in indices]:
        return rows
    s = np.array([result.per_image["s"] for result in comparison.results.values()])
    if len(s) == 1:
        return pick_examples(names, s[0], count)[:count]
    by_scene: dict[str, int] = {}
    for index in np.argsort(-s.std(axis=0), kind="stable").tolist():
        by_scene.setdefault(split_stem(names[index])[0], index)
    return list(by_scene.values())[:count]


def draw_comparison(pictures: Pictures, rows: Sequence[int]) -> bytes:
    """A row an image, and a column each for the photo, the mask and every method."""
    from matplotlib.figure import Figure

    columns = [(method, [pictures.map(method, row, _SIDE) for row in rows]) for method in pictures.methods]
    masks, photos = [pictures.mask(row, _SIDE) for row in rows], [pictures.photo(row, _SIDE) for row in rows]
    has_photos = any(photo is not None for photo in photos)
    headings, cells = zip(*[("Image", photos)] * has_photos, ("GT", masks), *columns, strict=True)
    names = [pictures.names[row] for row in rows]
    heights = [min(mask.shape[0] / mask.shape[1], 1.5) for mask in masks]
    tops = np.cumsum([0, *(height + _GAP for height in heights)]).tolist()

    with plot_style([*headings, *names]):
        size = (len(headings) * (1 + _GAP), tops[-1])
        figure = Figure(figsize=size)
        axes = figure.add_axes((0, 0, 1, 1))  # Its unit is the inch, and y points down.
        for column, (heading, images) in enumerate(zip(headings, cells, strict=True)):
            middle = column * (1 + _GAP) + 0.5
            axes.text(middle, tops[-1], _wrapped(heading, 14), ha="center", va="top", fontsize=8)
            for image, top, height in zip(images, tops, heights, strict=False):
                if image is not None:
                    half = height * image.shape[1] / image.shape[0] / 2
                    extent = (middle - half, middle + half, top + height, top)
                    axes.imshow(image, cmap="gray", vmin=0, vmax=255, extent=extent, interpolation="none")
        for name, top, height in zip(names, tops, heights, strict=False):
            scene, weather = split_stem(name)
            lines = [scene, group_name(weather)] if weather else [name]
            label = "\n".join(_wrapped(line, max(8, round(24 * height))) for line in lines)
            axes.text(-_GAP, top + height / 2, label, ha="right", va="center", ma="center", rotation=90, fontsize=5)
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
        axes.set_axis_off()
        file = io.BytesIO()
        figure.savefig(file, format="pdf", bbox_inches="tight", pad_inches=0.02)
    return file.getvalue()


def _stem(name: str) -> str:
    """An image may be named by its stem, its file's name or its path."""
    path = Path(name)
    return unicodedata.normalize("NFC", path.stem if path.suffix.lower() in SUFFIXES else path.name)


def _wrapped(text: str, width: int) -> str:
    text = drawable(text)
    is_wide = any(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return textwrap.fill(text, width * 3 // 5 if is_wide else width)
