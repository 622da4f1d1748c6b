import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image
from mmwxsod.taxonomy import WEATHERS

TOOLS = Path(__file__).parents[2] / "tools"


def test_the_contact_sheet_has_a_row_for_each_weather():
    sheet = runpy.run_path(TOOLS / "contact_sheet.py")["contact_sheet"](np.full((50, 100, 3), 100, np.uint8), seed=0)
    rows = dict(zip(WEATHERS[1:], (row[20:-2].mean() for row in np.split(sheet, 8)), strict=True))
    assert rows["dark"] < 50 < rows["snow"] < rows["fog"] < rows["light"]


@pytest.mark.skipif(not find_spec("imgaug"), reason="needs imgaug")
def test_the_test_set_takes_the_classes_in_turn_and_overwrites_nothing(sources, tmp_path):
    make = runpy.run_path(TOOLS / "make_weather_test.py")["make_test_set"]
    make(*sources, tmp_path / "out", count=9, seed=0)
    paths = sorted((tmp_path / "out/input").iterdir())
    assert [path.name for path in paths] == [f"{index:04}_{name}.jpg" for index, name in enumerate(WEATHERS)]
    assert read_image(paths[WEATHERS.index("dark")]).max() < 115
    with pytest.raises(MMWXSODError, match="already holds"):
        make(*sources, tmp_path / "out", count=9, seed=1)
