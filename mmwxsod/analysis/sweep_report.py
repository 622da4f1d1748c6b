"""From a sweep's runs to its table, and to the comparisons that its report shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmwxsod.analysis.figures import draw_table
from mmwxsod.analysis.sweep import Outcome
from mmwxsod.benchmark.comparison import Comparison, notes_on_paper
from mmwxsod.benchmark.entries import Entry, unique_suffixes
from mmwxsod.benchmark.means import mean_scores
from mmwxsod.benchmark.results import MeanResult, Result
from mmwxsod.benchmark.scoring import score_entries
from mmwxsod.benchmark.tables import Table
from mmwxsod.benchmark.wide_table import COSTS, scores_by_method, wide_table


def compare_runs(
    outcomes: Mapping[str, Outcome], weighted_f: bool, with_paper: bool, say: Callable[[str], None]
) -> list[Comparison]:
    """Score the saved maps: a comparison for each test set, in which a row's seeds are averaged."""
    comparisons = []
    for path, name in _test_sets(outcomes).items():
        tests = {label: outcome.tests[path] for label, outcome in outcomes.items() if path in outcome.tests}
        split = next((run.split for runs in tests.values() for run in runs if run.maps), None)
        results: dict[Entry, Result] = {}
        for label, runs in tests.items():
            folders = [run.maps for run in runs if run.maps and run.split == split]
            if split is None or len(folders) < len(runs):
                say(f"{label}: left out of the report on {name}, which needs a saved map for each of the same masks.")
                continue
            say(f"{label}: scoring the maps of {name}")
            entries = [Entry(f"{label}/{name}", label, replace(split, name=name), maps) for maps in folders]
            scored = list(score_entries(entries, weighted_f, "by_group").values())
            results[entries[0]] = MeanResult(scored) if len(scored) > 1 else scored[0]
        if results:
            comparisons.append(Comparison(results, with_paper))
    for note in notes_on_paper(comparisons) if with_paper else ():
        say(note)
    return comparisons


def write_table(
    outcomes: Mapping[str, Outcome],
    comparisons: Sequence[Comparison],
    columns: Sequence[str],
    seeds: Sequence[int],
    out: Path,
) -> Table:
    """Write sweep.{csv,md,tex} and, if any run has scores, sweep.{png,pdf} in `out`."""
    sets, from_maps = _test_sets(outcomes), scores_by_method(comparisons)
    scores = {
        label: {  # Only the saved maps give weighted F. The other scores are the test's own.
            sets[path]: {**from_maps.get(label, {}).get(sets[path], {}), **mean_scores([run.scores for run in runs])}
            for path, runs in outcome.tests.items()
        }
        for label, outcome in outcomes.items()
    }
    table = wide_table(scores, {label: outcome.cost for label, outcome in outcomes.items()}, columns, comparisons)
    failed = [run for outcome in outcomes.values() for run in outcome.errors]
    notes = (
        len(seeds) > 1 and f"Mean ± standard deviation over the seeds {', '.join(map(str, seeds))}.",
        failed and f"Failed: {', '.join(failed)}.",
        table.note,
    )
    table = replace(table, label="Run", note=" ".join(str(note) for note in notes if note))
    table.write(out / "sweep")
    drawn = [key for key in columns if key not in COSTS][:2]
    if sets and drawn:
        draw_table(table, [f"{name}/{key}" for name in sets.values() for key in drawn], out / "sweep")
    return table


def _test_sets(outcomes: Mapping[str, Outcome]) -> dict[Path, str]:
    """Each test set's name, by its folder."""
    return unique_suffixes(list(dict.fromkeys(path for outcome in outcomes.values() for path in outcome.tests)))
