"""The WXSOD paper's Tables 4 and 5. These are the authors' figures as printed; we measured none of them."""

import csv
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from mmwxsod.benchmark.tables import Value
from mmwxsod.errors import MMWXSODError
from mmwxsod.zoo import PAPER_CONFIG

# Table 3. Other sets borrow WXSOD's folder names, so a split is known by its images per weather.
IMAGES = {
    "test_sys": dict(clean=167, rain=179, snow=172, fog=166, dark=156, light=166)
    | dict(rainafog=172, snowafog=156, rainasnow=166),
    "test_real": dict(rain=120, snow=90, fog=126, dark=125, light=93),
}
NOTES = {
    "test_sys": "Rows marked (paper) are Table 4 of the WXSOD paper, as printed.",
    "test_real": "Rows marked (paper) are Table 5 of the WXSOD paper, as printed. MEANet's E max there is a misprint.",
}
CAVEAT = "The authors' evaluator averages running means, so file order can move S by about .004. Ours are true means."
# Where a printed cost is not that of the method's released network.
COST_ERRORS = dict.fromkeys(("MINet", "ADMNet", "A3Net"), "the paper swaps the parameters and the MACs") | {
    "TRACER": "the paper's count misses most of the backbone",
    "GPONet": "the paper's size is about that of the backbone alone",
}


def published(split: str) -> dict[str, dict[str, Value]]:
    """The 18 methods on `test_sys` or `test_real`: backbone, eight scores, params (M), macs (G) and fps (RTX 3090)."""
    if split not in IMAGES:
        raise MMWXSODError(f"The paper has scores for {' and '.join(IMAGES)}, not for {split}.")
    with Path(__file__).with_name("paper.csv").open(encoding="utf-8", newline="") as file:
        rows = {row.pop("method"): row for row in csv.DictReader(file) if row.pop("split") == split}
    return {
        method: {key: text or None if key == "backbone" else float(text) for key, text in row.items()}
        for method, row in rows.items()
    }


def labelled_rows(split: str) -> dict[str, dict[str, Value]]:
    """`published`, with labels that set its rows apart from measured ones."""
    return {f"{method} (paper)": row for method, row in published(split).items()}


def method_of(config_stem: str) -> str | None:
    """The paper's name for the method of a config such as `gelenet_pvtv2-b2_...`. WFANet's variants are not WFANet."""
    if config_stem in ("wfanet", PAPER_CONFIG):
        return "WFANet"
    others = (method for method in published("test_sys") if method != "WFANet")
    return next((method for method in others if config_stem.startswith(f"{method.lower()}_")), None)


def short_labels(config_stems: Mapping[str, str]) -> dict[str, str]:
    """For each label, its config's method, with the backbone if two share one. If both are shared, the label stays."""
    methods = {label: method_of(stem) for label, stem in config_stems.items()}
    counts = Counter(methods.values())
    short = {
        label: method if counts[method] == 1 else f"{method} ({config_stems[label].split('_')[:2][-1]})"
        for label, method in methods.items()
        if method
    }
    uses = Counter(short.get(label, label) for label in methods)
    return {label: short[label] if label in short and uses[short[label]] == 1 else label for label in methods}


def wxsod_split(images_by_weather: Mapping[str, float]) -> str | None:
    """The test split of WXSOD that has these numbers of images, if one has."""
    return next((split for split, images in IMAGES.items() if images == images_by_weather), None)
