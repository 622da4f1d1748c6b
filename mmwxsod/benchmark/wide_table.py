"""One table over all splits, with each method's parameters and MACs, as a paper prints it."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from mmwxsod.benchmark import paper
from mmwxsod.benchmark.comparison import Comparison
from mmwxsod.benchmark.glossary import MEASURES
from mmwxsod.benchmark.tables import COLUMNS, Table, Value
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.utils.files import PathLike

Row = Mapping[str, Value]

COSTS = ("params", "macs")
_DEFAULT = ("mae", "s", "f_mean", "e_mean")  # Those of the paper's ablations.


def choose_columns(chosen: Sequence[str], weighted_f: bool) -> tuple[str, ...]:
    """The columns that the user chose, or else the default ones."""
    if unknown := [key for key in chosen if key not in (*MEASURES, *COSTS)]:
        raise MMWXSODError(f"There is no column {name_some(unknown)}. Choose from {', '.join([*MEASURES, *COSTS])}.")
    return tuple(dict.fromkeys(chosen)) or (*_DEFAULT, *["wf"] * weighted_f, *COSTS)


def wide_table(
    scores: Mapping[str, Mapping[str, Row]],
    costs: Mapping[str, Row],
    columns: Sequence[str],
    comparisons: Sequence[Comparison] = (),
) -> Table:
    """A row a method: the measures among `columns` under each split, and then the costs.

    Args:
        scores: By method, and then by split. A method may lack splits.
        costs: By method. A cost that no method has gets no column.
        columns: What `choose_columns` gave.
        comparisons: Those that are set beside the paper's figures add its rows.
    """
    by_method, costs, notes = {method: dict(splits) for method, splits in scores.items()}, dict(costs), []
    for comparison in comparisons:
        if comparison.paper_split:
            notes.append(paper.NOTES[comparison.paper_split])
            for label, row in paper.labelled_rows(comparison.paper_split).items():
                by_method.setdefault(label, {})[comparison.split.name] = costs[label] = row
    splits = dict.fromkeys(split for by_split in by_method.values() for split in by_split)
    cells = {f"{split}/{key}": (split, key) for split in splits for key in columns if key not in COSTS}
    known_costs = [key for key in columns if key in COSTS and any(key in row for row in costs.values())]
    rows = {
        method: {name: by_split.get(split, {}).get(key) for name, (split, key) in cells.items()}
        | {key: costs.get(method, {}).get(key) for key in known_costs}
        for method, by_split in by_method.items()
    }
    headings = {name: COLUMNS[key]._replace(group=split) for name, (split, key) in cells.items()}
    return Table(rows, note=" ".join([*notes, paper.CAVEAT] if notes else []), columns=headings)


def scores_by_method(comparisons: Sequence[Comparison]) -> dict[str, dict[str, Row]]:
    """The `scores` that `wide_table` takes."""
    scores: dict[str, dict[str, Row]] = {}
    for comparison in comparisons:
        for method, result in comparison.results.items():
            scores.setdefault(method, {})[comparison.split.name] = result.group_scores()
    return scores


def read_costs(path: PathLike, methods: Sequence[str]) -> dict[str, Row]:
    """The costs of `methods`, from a CSV whose first column names them or their configs, in any case."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if not reader.fieldnames or not set(COSTS) <= set(reader.fieldnames):
                raise ValueError("it needs a column of names, then the columns params and macs")
            rows = {row[reader.fieldnames[0]]: {key: float(row[key]) for key in COSTS if row[key]} for row in reader}
    except (ValueError, csv.Error) as error:
        raise MMWXSODError(f"Cannot read the costs in {path}: {error}.") from error
    short = paper.short_labels({name: Path(name).name for name in rows})
    by_name = {short[name].casefold(): row for name, row in rows.items()}
    by_name |= {name.casefold(): row for name, row in rows.items()}
    if not any(method.casefold() in by_name for method in methods):
        raise MMWXSODError(f"{path} has costs for {name_some(rows) or 'nothing'}, not for {name_some(methods)}.")
    return {method: by_name[method.casefold()] for method in methods if method.casefold() in by_name}
