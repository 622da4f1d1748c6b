import shutil
import statistics
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmwxsod.benchmark import plot_style
from mmwxsod.benchmark.comparison import compare_by_split
from mmwxsod.benchmark.curves import draw_curves
from mmwxsod.benchmark.entries import find_entries
from mmwxsod.benchmark.pictures import Pictures
from mmwxsod.benchmark.qualitative import draw_comparison, pick_rows
from mmwxsod.benchmark.scoring import score_entries
from mmwxsod.images import read_map, write_image

NAMES = ["0_fog", "0_rainafog", "1_fog", "2_light", "3_fog", "4_fog"]
METHODS = ("A", "B", "C")


@pytest.fixture
def comparison(make_set, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for method, noise in zip(METHODS, (0.1, 0.3, 0.6), strict=True):
        for name, prediction, mask in zip(NAMES, *make_set(len(NAMES), noise)[1:], strict=True):
            write_image(f"{method}/{name}.png", prediction)
            write_image(f"gt/{name}.png", mask)
    return compare_by_split(score_entries(find_entries(METHODS, "gt")))[0]


def test_the_figure_takes_the_chosen_images_or_the_most_disputed_scenes(comparison, oracle):
    def spread(name):
        return statistics.pstdev(oracle(read_map(f"{m}/{name}.png"), read_map(f"gt/{name}.png"))["s"] for m in METHODS)

    expected = sorted([max(NAMES[:2], key=spread), *NAMES[2:]], key=spread, reverse=True)
    assert [NAMES[row] for row in pick_rows(comparison, [], 9)] == expected
    assert [NAMES[row] for row in pick_rows(comparison, ["elsewhere"], 2)] == expected[:2]
    assert pick_rows(comparison, ["photos/3_fog.JPG", "elsewhere", "0_fog"], 1) == [4, 0]


@pytest.mark.skipif(not shutil.which("pdfimages"), reason="needs Poppler")
def test_the_figure_holds_each_methods_own_pixels(comparison):
    Path("figure.pdf").write_bytes(draw_comparison(Pictures(comparison), [3, 1]))
    subprocess.run(["pdfimages", "-png", "figure.pdf", "found"], check=True)
    found = [np.asarray(Image.open(path).convert("L"), int) for path in sorted(Path().glob("found*"))]
    expected = [read_map(f"{folder}/{NAMES[row]}.png") for folder in ("gt", *METHODS) for row in (3, 1)]
    # A PDF may store a picture bottom up.
    np.testing.assert_allclose(np.sort(found, axis=1), np.sort(expected, axis=1), atol=1)


def test_weathers_are_spelt_out_and_counted(comparison):
    (table,) = comparison.breakdown("weather", ("s",))
    assert "| Method | fog (n = 4) | over-exposure (n = 1) | rain + fog (n = 1) |" in table.markdown()


@pytest.mark.filterwarnings("error:Glyph")
def test_long_and_chinese_names_leave_the_curves_whole():
    curves = dict(f=np.linspace(0.5, 0.9, 256))
    assert draw_curves("f", {"a": curves}).bare == draw_curves("f", {"显著" + "x" * 59: curves}).bare


def test_a_letter_with_no_font_is_spelt_as_an_escape(monkeypatch):
    monkeypatch.setattr(plot_style, "_system_fonts", list)
    monkeypatch.setattr(plot_style, "_family_with", plot_style._family_with.__wrapped__)
    assert plot_style.drawable("é显") == "é\\u663e"
