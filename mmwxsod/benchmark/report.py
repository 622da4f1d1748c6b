"""The folder of reports that `mmwxsod score -o` and `mmwxsod sweep` write."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmwxsod import __version__
from mmwxsod.benchmark.comparison import GROUPINGS, Comparison, details_of
from mmwxsod.benchmark.curves import FIGURES, draw_curves, line_of
from mmwxsod.benchmark.entries import Entry
from mmwxsod.benchmark.glossary import MEASURES
from mmwxsod.benchmark.measures import CURVES
from mmwxsod.benchmark.object_size import size_class
from mmwxsod.benchmark.pictures import Pictures, data_uri, make_strips
from mmwxsod.benchmark.qualitative import draw_comparison, pick_rows
from mmwxsod.benchmark.tables import COLUMNS, Table, Value, write_csv
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import split_stem
from mmwxsod.utils.files import PathLike, refuse_overwrite, write_bytes, write_text

FORMAT_VERSION = 1  # Of scores.json.
_CSV_STEMS = ("table", "scores", "by_weather", "by_size", "intervals", "per_image", "curves")


def check_output(output: PathLike, entries: Sequence[Entry], costs: PathLike | None = None) -> dict[str, Path]:
    """The folder for each split's files. None may be an input, where a curve would pass for an image."""
    names = {entry.split.name for entry in entries}
    folders = {name: Path(output, name.lstrip("/")) if len(names) > 1 else Path(output) for name in names}
    inputs = {path for entry in entries for path in (entry.maps, entry.split.masks, entry.split.photos) if path}
    for folder in {Path(output), *folders.values()}:
        refuse_overwrite(folder, *inputs)
        if folder.exists() and not folder.is_dir():
            raise MMWXSODError(f"{folder} is a file, and the reports need a folder.")
        if costs:
            for stem in _CSV_STEMS:
                refuse_overwrite(folder / f"{stem}.csv", costs)
    return folders


def write_report(
    output: PathLike,
    comparisons: list[Comparison],
    overview: Table,
    figure_images: Sequence[str],
    figure_rows: int,
) -> Path:
    """Write every report, and return the path of the HTML page.

    Args:
        output: The folder to write to.
        comparisons: One a split, of results that were scored with `intervals="by_group"`.
        overview: The table over all splits.
        figure_images: The images for comparison.pdf.
        figure_rows: How many to pick for a split that has none of those.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    folders = check_output(output, [entry for comparison in comparisons for entry in comparison.entries.values()])
    scores = dict(version=FORMAT_VERSION, results=details_of(comparisons))
    write_text(Path(output, "scores.json"), json.dumps(scores, indent=1) + "\n")
    overview.write(Path(output, "table"))
    sections = [_write_split(folders[c.split.name], c, pick_rows(c, figure_images, figure_rows)) for c in comparisons]
    measures = [(COLUMNS[key], MEASURES[key]) for key in comparisons[0].measures]
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    page = Path(output, "report.html")
    content = dict(overview=overview, sections=sections, measures=measures, version=__version__)
    write_text(page, templates.get_template("report.html.jinja").render(content))
    return page


def _write_split(folder: Path, comparison: Comparison, figure_rows: list[int]) -> dict[str, Any]:
    """Write one split's files, and return what the page shows of it."""
    comparison.overall().write(folder / "scores")
    for grouping in GROUPINGS:
        _write_tables(folder / f"by_{grouping}", grouping, comparison.groups(grouping), comparison.breakdown(grouping))
    _write_tables(folder / "intervals", "measure", comparison.uncertainty(), comparison.spread())
    write_csv(folder / "per_image.csv", _per_image(comparison))

    curves = {method: result.curves() for method, result in comparison.results.items()}
    points: Iterator[list[Value]] = (
        [method, level, *(float(c[key][level]) for key in CURVES)]
        for method, c in curves.items()
        for level in range(256)
    )
    write_csv(folder / "curves.csv", [["method", "threshold", *CURVES], *points])
    figures = {}
    for name in FIGURES:
        drawing = draw_curves(name, curves, comparison.split.name)
        for suffix, data in drawing.files.items():
            write_bytes(folder / f"{name}_curve.{suffix}", data)
        figures[name] = data_uri(drawing.bare, "png")
    legend = {method: line_of(index) for index, method in enumerate(curves)}

    pictures = Pictures(comparison)
    write_bytes(folder / "comparison.pdf", draw_comparison(pictures, figure_rows))
    examples, worst = make_strips(comparison, pictures)
    return dict(comparison=comparison, figures=figures, legend=legend, examples=examples, worst=worst)


def _write_tables(stem: Path, heading: str, data: Mapping[str, Table], views: list[Table]) -> None:
    """`data` as one long CSV, and `views` to read. With none the files are empty, so no earlier run's tables stay."""
    records = {(name, method): row for name, table in data.items() for method, row in table.data().items()}
    keys = list({key: None for row in records.values() for key in row})
    rows = ([*labels, *map(row.get, keys)] for labels, row in records.items())
    write_csv(stem.with_suffix(".csv"), [[heading, "method", *keys], *rows])
    write_text(stem.with_suffix(".md"), "\n".join(table.markdown() for table in views))
    write_text(stem.with_suffix(".tex"), "\n".join(table.latex() for table in views))


def _per_image(comparison: Comparison) -> Iterator[list[Value]]:
    yield ["method", "image", "weather", "size", "resized", *comparison.results[comparison.first].per_image]
    for method, result in comparison.results.items():
        resized = set(result.resized)
        for index, name in enumerate(result.names):
            size = size_class(result.per_image["object_fraction"][index])
            scores = (float(column[index]) for column in result.per_image.values())
            yield [method, name, split_stem(name)[1], size, int(name in resized), *scores]
