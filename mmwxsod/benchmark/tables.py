"""Rows of scores as a table for the terminal, CSV, Markdown and LaTeX, with the best three of each column marked."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from mmwxsod.benchmark.means import Mean
from mmwxsod.utils.files import PathLike, atomic_path, write_text

if TYPE_CHECKING:
    import rich.table

Value = float | str | None


class Column(NamedTuple):
    heading: str
    best: int = 0  # 1 if higher is better, -1 if lower is, 0 for a column that is not ranked.
    digits: int = 4
    latex: str = ""
    group: str = ""  # A heading that it shares with its neighbours, such as their split.
    detail: str = ""  # A second line, such as the number of images.
    floor: float | None = None  # A smaller value prints as "< floor".

    @property
    def title(self) -> str:
        """The whole heading on one line."""
        return " ".join(filter(None, (self.group, self.heading, self.detail and f"({self.detail})")))


# A key that is not here is its own heading, and is not ranked.
COLUMNS = {
    "n": Column("n", latex="$n$"),
    "mae": Column("MAE", -1),
    "s": Column("S", 1, latex="$S$"),
    "f_adp": Column("F adp", 1, latex=r"$F_\beta^{adp}$"),
    "f_mean": Column("F mean", 1, latex=r"$F_\beta^{mean}$"),
    "f_max": Column("F max", 1, latex=r"$F_\beta^{max}$"),
    "f_max_pooled": Column("F pooled", 1, latex=r"$F_\beta^{pooled}$"),
    "e_adp": Column("E adp", 1, latex="$E^{adp}$"),
    "e_mean": Column("E mean", 1, latex="$E^{mean}$"),
    "e_max": Column("E max", 1, latex="$E^{max}$"),
    "wf": Column("wF", 1, latex=r"$F_\beta^w$"),
    "weather_accuracy": Column("Weather acc.", 1),
    "params": Column("Params (M)", digits=2),
    "macs": Column("MACs (G)", digits=2),
    "fps": Column("FPS", digits=1),
}


class Cell(NamedTuple):
    text: str
    rank: int = 0  # 1 to 3 for the best three.
    value: Value = None


@dataclass
class Table:
    """`rows` maps a label to `{column: value}`; a row may lack columns. Set `ranked` only if the rows compete."""

    rows: Mapping[str, Mapping[str, Value]]
    title: str = ""
    label: str = "Method"
    ranked: bool = True
    note: str = ""
    columns: Mapping[str, Column] | None = None  # More columns than COLUMNS, or other formats.
    marked: Collection[str] = ()  # The rows whose label gets a star, which `note` should explain.

    def header(self) -> dict[str, Column]:
        known = {**COLUMNS, **(self.columns or {})}
        return {key: known.get(key, Column(key)) for row in self.rows.values() for key in row}

    def body(self) -> Iterator[tuple[str, list[Cell]]]:
        """Each label with its cells. Values that print alike share a rank; a column of equals has none."""
        header = self.header()
        cells = [self._cells(key, column) for key, column in header.items()]
        labels = (f"{label} *" if label in self.marked else label for label in self.rows)
        return ((label, [column[index] for column in cells]) for index, label in enumerate(labels))

    def groups(self) -> list[tuple[str, int]]:
        """Each shared heading with the number of columns under it. Empty if no column has one."""
        names = [column.group for column in self.header().values()]
        return [(name, len(list(run))) for name, run in groupby(names)] if any(names) else []

    def data(self) -> dict[str, dict[str, Value]]:
        """The rows for programs. A mean's deviation follows it as `<key>_std`."""
        means = {key for row in self.rows.values() for key, value in row.items() if isinstance(value, Mean)}
        data: dict[str, dict[str, Value]] = {label: {} for label in self.rows}
        for key in self.header():
            for label, row in self.rows.items():
                data[label][key] = row.get(key)
                if key in means:
                    data[label][f"{key}_std"] = getattr(row.get(key), "deviation", None)
        return data

    def rich(self) -> "rich.table.Table":
        """For `rich.print`. The best three are red, green and blue, as in the paper."""
        import rich.box
        import rich.table
        from rich.text import Text

        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, padding=0, show_edge=False)
        table.add_column(Text(self.label))
        for column in self.header().values():
            lines = filter(None, (column.group, column.heading, column.detail))
            table.add_column(Text("\n".join(f" {printable(line)}" for line in lines)), justify="right")
        for label, cells in self.body():
            styles = ("", "bold red", "green", "blue")
            table.add_row(Text(printable(label)), *(Text(f" {text}", styles[rank]) for text, rank, _ in cells))
        return table

    def text(self, colour: bool = False) -> str:
        """For a terminal or a log: as wide as it needs to be, so that no figure is cut."""
        from rich.console import Console

        console = Console(width=10_000, force_terminal=colour, color_system="standard" if colour else None)
        with console.capture() as capture:
            console.print(self.rich())
        return "\n".join(filter(None, (printable(self.title), capture.get().rstrip(), printable(self.note))))

    def print(self) -> None:
        """To standard output, in colour if that is a terminal."""
        from rich.console import Console

        print(self.text(colour=Console().color_system is not None), end="\n\n")

    def csv(self) -> str:
        """Keys as headings and values unrounded, for programs: nothing is marked."""
        data, text = self.data(), io.StringIO()
        rows = ([label, *row.values()] for label, row in data.items())
        _write_rows(text, [[self.label.lower(), *next(iter(data.values()), ())], *rows])
        return text.getvalue()

    def markdown(self) -> str:
        """The best three are bold, underlined and italic."""
        marks = ("{}", "**{}**", "<ins>{}</ins>", "*{}*")
        header = self.header().values()
        lines = [[_markdown(self.label), *(_markdown(column.title) for column in header)]]
        lines.append([":--", *["--:"] * len(header)])
        for label, cells in self.body():
            lines.append([_markdown(label), *(marks[rank].format(_markdown(text)) for text, rank, _ in cells)])
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return (
            "\n\n".join(filter(None, (self.title and f"### {_markdown(self.title)}", table, _markdown(self.note))))
            + "\n"
        )

    def latex(self) -> str:
        """A `table*` that needs booktabs, graphicx and xcolor. The best three are red, green and blue."""
        marks = ("%s", r"\textcolor{red}{\textbf{%s}}", r"\textcolor{green!60!black}{%s}", r"\textcolor{blue}{%s}")
        header = self.header().values()
        headings = [_latex(self.label), *map(_latex_heading, header)]
        # The braces keep a label that starts with [ or * from being read as an argument of the \\ before it.
        rows = [[f"{{{_latex(label)}}}", *(marks[r] % _latex(t) for t, r, _ in cells)] for label, cells in self.body()]
        caption = ". ".join(filter(None, (self.title, self.note)))
        lines = [
            r"\begin{table*}[t]",
            r"\centering",
            *([rf"\caption{{{_latex(caption)}}}"] if caption else []),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * len(header)}}}",
            r"\toprule",
            *_latex_groups(self.groups()),
            " & ".join(headings) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, stem: PathLike) -> None:
        """Write `stem`.csv, .md and .tex."""
        for suffix, text in ((".csv", self.csv()), (".md", self.markdown()), (".tex", self.latex())):
            write_text(Path(f"{Path(stem)}{suffix}"), text)

    def _cells(self, key: str, column: Column) -> list[Cell]:
        values = [row.get(key) for row in self.rows.values()]
        texts = [_format(value, column) for value in values]
        merits = [
            column.best * round(value, column.digits)
            if isinstance(value, int | float) and math.isfinite(value)
            else None
            for value in values
        ]
        distinct = sorted({merit for merit in merits if merit is not None}, reverse=True)
        best = distinct[:3] if self.ranked and len(distinct) > 1 else []
        ranks = [best.index(merit) + 1 if merit in best else 0 for merit in merits]
        return list(map(Cell, texts, ranks, values))


def write_csv(path: PathLike, rows: Iterable[Iterable[Value]]) -> None:
    """Write rows atomically, one at a time."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        _write_rows(file, rows)


def _write_rows(file: TextIO, rows: Iterable[Iterable[Value]]) -> None:
    """A quote goes before text that a spreadsheet would run as a formula."""
    csv.writer(file).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
        for row in rows
    )


def _format(value: Value, column: Column) -> str:
    if value is None:
        return "-"
    if isinstance(value, str | int):
        return printable(str(value))
    if column.floor is not None and value < column.floor:
        return f"< {column.floor}"
    deviation = f" ± {value.deviation:.{column.digits}f}" if isinstance(value, Mean) else ""
    return f"{value:.{column.digits}f}{deviation}"


def printable(text: str) -> str:
    """Control characters and undecodable bytes in a file name, as escapes."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))


_LATEX = {letter: "\\" + letter for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def _latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _latex_heading(column: Column) -> str:
    heading = (column.latex or _latex(column.heading)) + ("", r"\,$\uparrow$", r"\,$\downarrow$")[column.best]
    return rf"\shortstack[r]{{{heading}\\{{{_latex(column.detail)}}}}}" if column.detail else heading


def _latex_groups(groups: list[tuple[str, int]]) -> list[str]:
    """The row of shared headings, and the rules under them."""
    cells, rules, start = [""], [], 2
    for name, count in groups:
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_latex(name)}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{start}-{start + count - 1}}}")
        start += count
    return [" & ".join(cells) + r" \\", " ".join(rules)] if groups else []
