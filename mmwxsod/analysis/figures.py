"""What the analyses' plots share: their style, the weathers' colours, and a table as a picture."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from mmwxsod.benchmark.means import Mean
from mmwxsod.benchmark.plot_style import drawable, plot_style
from mmwxsod.benchmark.tables import Table
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.files import PathLike, atomic_path

WEATHER_COLOURS = dict(zip(WEATHERS, ("C2", "C0", "C9", "C7", "black", "C1", "C4", "C6", "C3"), strict=True))


@contextmanager
def saved_figure(
    stem: PathLike, size: tuple[float, float], suffixes: Sequence[str] = ("png", "pdf"), texts: Sequence[str] = ()
) -> Iterator[Figure]:
    """A figure of `size` inches to draw on, which is then written as `stem`.png and .pdf. It has fonts for `texts`."""
    with plot_style(texts):
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        for suffix in suffixes:
            with atomic_path(Path(f"{stem}.{suffix}")) as partial:
                figure.savefig(partial, dpi=200)


def draw_table(table: Table, keys: Sequence[str], stem: PathLike) -> None:
    """A panel for each column of `keys` that the table has. Costs are bars; scores, which lie close, are dots."""
    header, labels = table.header(), [drawable(label) for label in table.rows]
    keys = [key for key in keys if key in header]
    size = (0.5 + 0.08 * max(map(len, labels)) + 2.1 * len(keys), 0.9 + 0.3 * len(labels))
    with saved_figure(stem, size, texts=[*labels, *(header[key].title for key in keys)]) as figure:
        panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
        for axes, key in zip(panels, keys, strict=True):
            column = header[key]
            values = {y: v for y, row in enumerate(table.rows.values()) if isinstance(v := row.get(key), int | float)}
            deviations = {y: value.deviation if isinstance(value, Mean) else 0 for y, value in values.items()}
            if column.best:
                axes.errorbar(list(values.values()), list(values), xerr=list(deviations.values()), fmt="o")
            else:
                axes.barh(list(values), list(values.values()), height=0.6)
            for y, value in values.items():
                text = f"{value:.{column.digits}f}"
                axes.annotate(
                    text, (value + deviations[y], y), (5, 0), textcoords="offset points", va="center", fontsize=8
                )
            low, high = axes.get_xlim()
            axes.set_xlim(low, high + 0.4 * (high - low))  # Room for the figures.
            axes.set_title(drawable(column.title), fontsize=10)
            axes.locator_params(axis="x", nbins=3)
            axes.grid(axis="x", alpha=0.3)
        panels[0].set_yticks(range(len(labels)), labels, fontsize=9)
        panels[0].set_ylim(len(labels) - 0.5, -0.5)
