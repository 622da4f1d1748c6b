"""Several methods on one split, as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from mmwxsod.benchmark import paper
from mmwxsod.benchmark.entries import Entry, ScoredSplit
from mmwxsod.benchmark.glossary import group_name
from mmwxsod.benchmark.leads import SIGNIFICANCE, Lead, find_leads
from mmwxsod.benchmark.results import ALL, MeanResult, Result
from mmwxsod.benchmark.tables import COLUMNS, Column, Table, Value

GROUPINGS = ("weather", "size")
_UNCERTAINTY = {
    "score": Column("Score"),
    "low": Column("95% low"),
    "high": Column("95% high"),
    "against": Column("Next best"),
    "difference": Column("Difference"),
    "difference_low": Column("95% low"),
    "difference_high": Column("95% high"),
    "p": Column("p", digits=3, latex="$p$", floor=0.001),
}
_LEAD_KEYS = ("against", "difference", "difference_low", "difference_high", "p")
_MARK = f"* Its lead over the next best is significant (p < {SIGNIFICANCE})."
_SEEDS = "Scores are means over training runs, ± their standard deviation."
_SEEDS_UNTESTED = "Intervals and tests cover the choice of images, not the spread between runs."


class Comparison:
    """The results on one split."""

    def __init__(self, results: Mapping[Entry, Result], with_paper: bool = False) -> None:
        self.entries = {entry.method: entry for entry in results}
        self.results = {entry.method: result for entry, result in results.items()}
        self.scores = {method: result.scores(by_size=True) for method, result in self.results.items()}
        self.first = next(iter(self.results))
        self.split: ScoredSplit = self.entries[self.first].split
        self.measures = [key for key in self.scores[self.first][ALL] if key != "n"]
        images = {weather: scores["n"] for weather, scores in self.scores[self.first]["by_weather"].items()}
        self.paper_split = paper.wxsod_split(images) if with_paper else None
        self.has_means = any(isinstance(result, MeanResult) for result in self.results.values())
        self._leads: dict[str, dict[str, dict[str, Lead | None]]] = {}

    def leads(self, group: str = ALL) -> dict[str, dict[str, Lead | None]]:
        """For each measure, the methods from best to worst, each with its lead over the next."""
        if group not in self._leads:
            self._leads[group] = find_leads(self.results, group)
        return self._leads[group]

    def overall(self) -> Table:
        rows: dict[str, Mapping[str, Value]] = {method: scores[ALL] for method, scores in self.scores.items()}
        notes = [_SEEDS] * self.has_means
        if resized := [f"{method} ({len(r.resized):,})" for method, r in self.results.items() if r.resized]:
            notes.append(f"Maps resized to their masks: {', '.join(resized)}.")
        if self.paper_split:
            notes += [paper.NOTES[self.paper_split], paper.CAVEAT]
            for label, row in paper.labelled_rows(self.paper_split).items():
                rows[label] = {key: row[key] for key in self.measures if key in row}
        return Table(rows, f"Scores on {self.split.name}", note=" ".join(notes))

    def groups(self, grouping: str) -> dict[str, Table]:
        """For each weather or each size, the methods ranked."""
        return {
            group: Table(
                {method: scores[f"by_{grouping}"][group] for method, scores in self.scores.items()},
                f"Scores on {self.split.name}, {grouping}: {group_name(group)}",
            )
            for group in self.scores[self.first][f"by_{grouping}"]
        }

    def breakdown(self, grouping: str, measures: tuple[str, ...] = ()) -> list[Table]:
        """`groups` to read: for one method a row a group, and for several, given `measures`, a column a group."""
        groups = self.scores[self.first][f"by_{grouping}"]
        if groups and len(self.results) == 1:
            rows = {group_name(group): scores for group, scores in groups.items()}
            return [Table(rows, f"{self.first} on {self.split.name} by {grouping}", grouping.title(), ranked=False)]
        if not groups or not measures:
            return list(self.groups(grouping).values())
        return [
            Table(
                {
                    method: {group: s[f"by_{grouping}"][group][key] for group in groups}
                    for method, s in self.scores.items()
                },
                f"{COLUMNS[key].heading} on {self.split.name} by {grouping}",
                columns={
                    group: Column(group_name(group), COLUMNS[key].best, detail=f"n = {scores['n']:,}")
                    for group, scores in groups.items()
                },
            )
            for key in measures
        ]

    def uncertainty(self, group: str = ALL) -> dict[str, Table]:
        """For each measure, the methods from best to worst, with intervals and leads. Empty for too few scenes."""
        scores = {method: result.group_scores(group) for method, result in self.results.items()}
        intervals = {method: result.intervals(group) for method, result in self.results.items()}
        where = "" if group == ALL else f" ({group_name(group)}, n = {scores[self.first]['n']:,})"
        title = f"on {self.split.name}{where}, with bootstrap intervals"
        title += " and each method's lead over the next best" if len(self.results) > 1 else ""
        tables = {}
        for key, leads in self.leads(group).items():
            rows: dict[str, dict[str, Any]] = {
                method: dict(score=scores[method][key], **intervals[method][key]._asdict())
                | dict(zip(_LEAD_KEYS, lead or (), strict=False))
                for method, lead in leads.items()
            }
            marked = [method for method, lead in leads.items() if lead and lead.significant]
            note = " ".join([_MARK] * bool(marked) + [_SEEDS_UNTESTED] * self.has_means)
            tables[key] = Table(rows, f"{COLUMNS[key].heading} {title}", note=note, columns=_UNCERTAINTY, marked=marked)
        return tables

    def spread(self, measures: tuple[str, ...] = ()) -> list[Table]:
        """`uncertainty` to read: for one method a row a measure, and for several the tables of `measures`, or all."""
        tables = self.uncertainty()
        if tables and len(self.results) == 1:
            rows = {COLUMNS[key].heading: table.rows[self.first] for key, table in tables.items()}
            title = f"{self.first} on {self.split.name}, with bootstrap intervals"
            return [Table(rows, title, "Measure", note=tables["s"].note, columns=_UNCERTAINTY)]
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
        """For JSON: a method's scores in every group, with their intervals, its leads, and tests against the first."""
        result, first = self.results[method], self.results[self.first]
        groups = [ALL, *(group for grouping in GROUPINGS for group in self.scores[method][f"by_{grouping}"])]
        details = self.scores[method] | dict(method=method, split=self.split.name, resized=len(result.resized))
        details["intervals"] = {group: result.intervals(group) for group in groups}
        details["leads"] = {
            group: {key: lead._asdict() for key, leads in self.leads(group).items() if (lead := leads[method])}
            for group in groups
        }
        if isinstance(result, MeanResult):
            details["runs"] = [run.group_scores() for run in result.runs]
        if result is not first:
            details["against"] = self.entries[self.first].name
            details["paired"] = {
                group: {key: test._asdict() for key, test in result.compare(first, group).items()} for group in groups
            }
        return details


def compare_by_split(results: Mapping[Entry, Result], with_paper: bool = False) -> list[Comparison]:
    splits = dict.fromkeys(entry.split for entry in results)
    return [Comparison({e: r for e, r in results.items() if e.split == split}, with_paper) for split in splits]


def notes_on_paper(comparisons: list[Comparison]) -> list[str]:
    """Why a split did not get the paper's figures that were asked for."""
    return [
        f"The paper's figures are left out for {comparison.split.name}: "
        "its images per weather are not those of WXSOD's test_sys or test_real."
        for comparison in comparisons
        if not comparison.paper_split
    ]


def details_of(comparisons: list[Comparison]) -> dict[str, dict[str, Any]]:
    """Each entry's details, by its name."""
    return {entry.name: c.details(method) for c in comparisons for method, entry in c.entries.items()}
