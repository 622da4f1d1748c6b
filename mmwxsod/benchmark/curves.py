"""The PR, F and E curves of several methods (the paper's Figure 6)."""

import io
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mmwxsod.benchmark.plot_style import drawable, plot_style

# A figure's x and y, as a key of the curves and a label.
FIGURES = {
    "pr": (("recall", "Recall"), ("precision", "Precision")),
    "f": (("threshold", "Threshold"), ("f", "F-measure")),
    "e": (("threshold", "Threshold"), ("e", "E-measure")),
}
_COLOURS = (
    "#1f77b4",
    "#ff7f0e",
    "#2ca02c",
    "#d62728",
    "#9467bd",
    "#8c564b",
    "#e377c2",
    "#7f7f7f",
    "#bcbd22",
    "#17becf",
)
_DASHES = ((), (4, 2), (1, 2), (6, 2, 1, 2))


class Line(NamedTuple):
    colour: str
    dashes: tuple[int, ...]  # Lengths that are drawn and left out in turn, in line widths.


class Drawing(NamedTuple):
    files: dict[str, bytes]  # by suffix
    bare: bytes  # A PNG with no title or legend, for a page that sets those as text.


def line_of(index: int) -> Line:
    """How the method at `index` is drawn."""
    return Line(_COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)])


def draw_curves(figure_name: str, methods: Mapping[str, Mapping[str, np.ndarray]], title: str = "") -> Drawing:
    """One of FIGURES, from each method's `Summary.curves()`."""
    from matplotlib.figure import Figure

    def saved(suffix: str, dpi: int = 200) -> bytes:
        file = io.BytesIO()
        figure.savefig(file, format=suffix, dpi=dpi, bbox_inches="tight")
        return file.getvalue()

    (x, x_label), (y, y_label) = FIGURES[figure_name]
    with plot_style([title, *methods]):
        figure = Figure(figsize=(4.8, 4))
        axes = figure.subplots()
        for index, curves in enumerate(methods.values()):
            colour, dashes = line_of(index)
            style = (0, dashes) if dashes else "-"
            axes.plot(curves.get(x, np.arange(256)), curves[y], linestyle=style, color=colour, linewidth=1.4)
        # Every curve plunges at threshold 0, where all pixels pass: leave that out, or the methods would merge.
        low = min(float(curves[y][8:-8].min()) for curves in methods.values())
        high = max(float(curves[y].max()) for curves in methods.values())
        axes.set_ylim(max(low - 0.1, 0), min(high + 0.03, 1.005))
        axes.set_xlim(0, 1 if x == "recall" else 255)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid(alpha=0.3)
        bare = saved("png", dpi=160)

        axes.set_title(drawable(title))
        labels = [drawable(method) for method in methods]
        columns = max(1, 64 // (max(map(len, labels)) + 8))  # Below the axes, long names leave them their width.
        axes.legend(
            axes.lines,
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.15),
            fontsize=8,
            frameon=False,
            ncols=columns,
        )
        return Drawing({suffix: saved(suffix) for suffix in ("png", "pdf")}, bare)
