"""The WXSOD paper's Tables 4 and 5. These are the authors' figures as printed; we measured none of them."""

import csv
from collections.abc import Mapping
from pathlib import Path

from mmwxsod.benchmark.tables import Value
from mmwxsod.errors import MMWXSODError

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


def wxsod_split(images_by_weather: Mapping[str, float]) -> str | None:
    """The test split of WXSOD that has these numbers of images, if one has."""
    return next((split for split, images in IMAGES.items() if images == images_by_weather), None)
