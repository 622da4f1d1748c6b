"""Ranking methods by each measure, and testing each one's lead over the next."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from mmwxsod.benchmark.results import ALL, Result
from mmwxsod.benchmark.tables import COLUMNS

SIGNIFICANCE = 0.05


class Lead(NamedTuple):
    """A method's score less that of the next best, the 95% interval of that difference, and its p-value."""

    against: str
    difference: float
    low: float
    high: float
    p: float
    significant: bool


def find_leads(results: Mapping[str, Result], group: str = ALL) -> dict[str, dict[str, Lead | None]]:
    """For each measure, the methods from best to worst, each with its lead. Empty for too few scenes.

    The last method leads no other. Ties go by name, so the order of `results` has no effect.
    """
    scores = {method: result.group_scores(group) for method, result in results.items()}
    leads: dict[str, dict[str, Lead | None]] = {}
    for key in next(iter(results.values())).replicates(group):
        ranking = [method for _, method in sorted((-COLUMNS[key].best * s[key], m) for m, s in scores.items())]
        leads[key] = dict.fromkeys(ranking)
        for method, following in pairwise(ranking):
            test = results[method].compare(results[following], group, measures=[key])[key]
            leads[key][method] = Lead(following, *test, significant=test.p < SIGNIFICANCE)
    return leads
