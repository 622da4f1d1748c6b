"""Several methods on one split, as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from mmwxsod.benchmark import paper
from mmwxsod.benchmark.entries import Entry, ScoredSplit
from mmwxsod.benchmark.results import ALL, Result
from mmwxsod.benchmark.tables import COLUMNS, Column, Table, Value

GROUPINGS = ("weather", "size")
_UNCERTAINTY = {
    "score": Column("Score"),
    "low": Column("95% low"),
    "high": Column("95% high"),
    "difference": Column("Difference"),
    "difference_low": Column("95% low"),
    "difference_high": Column("95% high"),
    "p": Column("p", digits=3, latex="$p$"),
}


class Comparison:
    """The results on one split. The first method is the one that the others are tested against."""

    def __init__(self, results: Mapping[Entry, Result], with_paper: bool = False) -> None:
        self.entries = {entry.method: entry for entry in results}
        self.results = {entry.method: result for entry, result in results.items()}
        self.scores = {method: result.scores(by_size=True) for method, result in self.results.items()}
        self.first = next(iter(self.results))
        self.split: ScoredSplit = self.entries[self.first].split
        self.measures = [key for key in self.scores[self.first][ALL] if key != "n"]
        images = {weather: scores["n"] for weather, scores in self.scores[self.first]["by_weather"].items()}
        self.paper_split = paper.wxsod_split(images) if with_paper else None

    def overall(self) -> Table:
        rows: dict[str, Mapping[str, Value]] = {method: scores[ALL] for method, scores in self.scores.items()}
        notes = []
        if resized := [f"{method} ({len(r.resized):,})" for method, r in self.results.items() if r.resized]:
            notes.append(f"Maps resized to their masks: {', '.join(resized)}.")
        if self.paper_split:
            notes += [paper.NOTES[self.paper_split], paper.CAVEAT]
            for method, row in paper.published(self.paper_split).items():
                rows[f"{method} (paper)"] = {key: row[key] for key in self.measures if key in row}
        return Table(rows, f"Scores on {self.split.name}", note=" ".join(notes))

    def groups(self, grouping: str) -> dict[str, Table]:
        """For each weather or each size, the methods ranked."""
        return {
            group: Table(
                {method: scores[f"by_{grouping}"][group] for method, scores in self.scores.items()},
                f"Scores on {self.split.name}, {grouping}: {group}",
            )
            for group in self.scores[self.first][f"by_{grouping}"]
        }

    def breakdown(self, grouping: str, measures: tuple[str, ...] = ()) -> list[Table]:
        """`groups` to read: for one method a row a group, and for several, given `measures`, a column a group."""
        groups = self.scores[self.first][f"by_{grouping}"]
        if groups and len(self.results) == 1:
            return [Table(groups, f"{self.first} on {self.split.name} by {grouping}", grouping.title(), ranked=False)]
        if not groups or not measures:
            return list(self.groups(grouping).values())
        return [
            Table(
                {
                    method: {group: s[f"by_{grouping}"][group][key] for group in groups}
                    for method, s in self.scores.items()
                },
                f"{COLUMNS[key].heading} on {self.split.name} by {grouping}",
                columns={group: Column(group, COLUMNS[key].best) for group in groups},
            )
            for key in measures
        ]

    def uncertainty(self, group: str = ALL) -> dict[str, Table]:
        """For each measure, every method's interval and its paired test against the first. Empty for too few scenes."""
        rows: dict[str, dict[str, dict[str, Value]]] = {}
        for method, result in self.results.items():
            tests = result.compare(self.results[self.first], group) if method != self.first else {}
            scores = result.group_scores(group)
            for key, interval in result.intervals(group).items():
                row = rows.setdefault(key, {})[method] = dict(score=scores[key], **interval._asdict())
                if tests:
                    row.update(zip(("difference", "difference_low", "difference_high", "p"), tests[key], strict=True))
        title = f"on {self.split.name}{'' if group == ALL else f' ({group})'}, with bootstrap intervals"
        title += f" and the paired difference from {self.first}" if len(self.results) > 1 else ""
        return {
            key: Table(table, f"{COLUMNS[key].heading} {title}", columns=_UNCERTAINTY) for key, table in rows.items()
        }

    def spread(self, measures: tuple[str, ...] = ()) -> list[Table]:
        """`uncertainty` to read: for one method a row a measure, and for several the tables of `measures`, or all."""
        tables = self.uncertainty()
        if tables and len(self.results) == 1:
            rows = {COLUMNS[key].heading: table.rows[self.first] for key, table in tables.items()}
            title = f"{self.first} on {self.split.name}, with bootstrap intervals"
            return [Table(rows, title, "Measure", columns=_UNCERTAINTY)]
        return [table for key, table in tables.items() if key in measures or not measures]

    def group_spread(self, grouping: str) -> list[Table]:
        """The uncertainty of S in each weather or size that has enough scenes."""
        tables = (self.uncertainty(group) for group in self.scores[self.first][f"by_{grouping}"])
        return [by_measure["s"] for by_measure in tables if by_measure]

    def overview(self) -> Iterator[Table]:
        """What fits a terminal."""
        yield self.overall()
        for grouping in GROUPINGS:
            yield from self.breakdown(grouping, ("s",))
        yield from self.spread(("mae", "s"))

    def details(self, method: str) -> dict[str, Any]:
        """For JSON: a method's scores in every group, with their intervals and paired tests."""
        result, first = self.results[method], self.results[self.first]
        groups = [ALL, *(group for grouping in GROUPINGS for group in self.scores[method][f"by_{grouping}"])]
        details = self.scores[method] | dict(method=method, split=self.split.name, resized=len(result.resized))
        details["intervals"] = {group: result.intervals(group) for group in groups}
        if result is not first:
            details["against"] = self.entries[self.first].name
            details["paired"] = {
                group: {key: test._asdict() for key, test in result.compare(first, group).items()} for group in groups
            }
        return details


def compare_by_split(results: Mapping[Entry, Result], with_paper: bool = False) -> list[Comparison]:
    splits = dict.fromkeys(entry.split for entry in results)
    return [Comparison({e: r for e, r in results.items() if e.split == split}, with_paper) for split in splits]


def details_of(comparisons: list[Comparison]) -> dict[str, dict[str, Any]]:
    """Each entry's details, by its name."""
    return {entry.name: c.details(method) for c in comparisons for method, entry in c.entries.items()}
