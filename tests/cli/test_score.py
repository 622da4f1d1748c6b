import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image

from mmwxsod.benchmark import paper
from mmwxsod.cli import main

KEYS = ["n", "mae", "s", "f_adp", "f_mean", "f_max", "f_max_pooled", "e_adp", "e_mean", "e_max"]
NAMES = [f"{index:02}_{weather}" for index, weather in enumerate(["fog", "rain"] * 10)]


def write_folder(folder, noise=0, names=NAMES):
    """Masks, or with `noise` maps of them."""
    Path(folder).mkdir(parents=True)
    for index, name in enumerate(names):
        mask = np.zeros((16, 20), np.uint8)
        mask[3 : 5 + index % 10, 4:16] = 255
        errors = np.random.default_rng(index).integers(noise + 1, size=mask.shape, dtype=np.uint8)
        Image.fromarray(np.where(mask, 255 - errors, errors)).save(Path(folder, f"{name}.png"))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, noise in (("gt", 0), ("good", 60), ("bad", 200)):
        write_folder(folder, noise)


@pytest.fixture
def score(capsys):
    def run(*arguments, status=0):
        assert main(["score", *arguments]) == status
        output = capsys.readouterr()
        return (
            output.err if status else json.loads(output.out) if {"--json", "--details"} & {*arguments} else output.out
        )

    return run


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_json_has_its_stated_shape(score):
    scores = score("good", "bad/", "gt", "--gt", "gt", "--json")
    assert list(scores) == ["good", "bad", "gt"]
    assert list(scores["good"]) == ["all", "by_weather"]
    assert list(scores["good"]["all"]) == list(scores["good"]["by_weather"]["fog"]) == KEYS
    assert scores["gt"]["all"]["s"] == pytest.approx(1)
    assert scores["gt"]["all"]["mae"] == 0 < scores["good"]["all"]["mae"] < scores["bad"]["all"]["mae"]
    assert list(score("good", "--gt", "gt", "--json", "--wf")["good"]["all"]) == [*KEYS, "wf"]


def test_details_test_each_method_against_the_first(score):
    good, bad = score("good", "bad", "--gt", "gt", "--details").values()
    assert "paired" not in good
    assert bad["against"] == "good"
    assert bad["paired"]["all"]["s"]["difference"] == pytest.approx(bad["all"]["s"] - good["all"]["s"])
    assert bad["paired"]["fog"]["s"]["high"] < 0
    assert bad["intervals"]["all"]["s"][0] < bad["all"]["s"] < bad["intervals"]["all"]["s"][1]
    assert sum(group["n"] for group in bad["by_size"].values()) == 20


@pytest.mark.parametrize("methods", [["good"], ["good", "bad"]])
def test_the_terminal_shows_scores_groups_and_intervals(score, methods):
    text, scores = score(*methods, "--gt", "gt"), score("good", "--gt", "gt", "--json")["good"]
    for expected in (f"{scores['all']['e_max']:.4f}", f"{scores['by_weather']['fog']['s']:.4f}", "middle", "95% low"):
        assert expected in text
    assert ("lead over the next best" in text) == ("bad" in methods)


def test_shared_names_get_their_shortest_unique_suffix(score):
    folders = ["a/x/maps", "b/x/maps", "b/y/maps", "a/x/../x/maps", "good"]
    for folder in folders[:3]:
        write_folder(folder, 9)
    assert list(score(*folders, "--gt", "gt", "--json")) == ["a/x/maps", "b/x/maps", "y/maps", "good"]


@pytest.mark.parametrize("layout", ["{method}/{split}", "{split}/{method}"])
def test_methods_by_splits(score, layout):
    for split, names in (("test_sys", NAMES), ("test_real", NAMES[:4])):
        write_folder(f"data/WXSOD_data/{split}/gt", names=names)
        for method, noise in (("A", 50), ("B", 150)):
            write_folder(layout.format(method=method, split=split), noise, names)
    write_folder("data/WXSOD_data/train_sys/gt")
    folders = [layout.format(method=method, split=split) for method in "AB" for split in ("test_sys", "test_real")]
    scores = score(*folders, "--gt", "data", "--details")
    assert {name: (s["method"], s["all"]["n"]) for name, s in scores.items()} == dict(
        zip(folders, [("A", 20), ("A", 4), ("B", 20), ("B", 4)], strict=True)
    )
    splits = ["--gt", "data/WXSOD_data/test_sys", "--gt", "data/WXSOD_data/test_real/gt"]
    assert score(*(["A", "B"] if Path("A").exists() else folders), *splits, "--details") == scores
    assert "Cannot tell which split" in score("good", *splits, status=1)
    assert "test_real" in score(folders[0], *splits, status=1)


def test_files_pair_by_stem_and_read_as_their_twins(score):
    twin = score("good", "--gt", "gt", "--json")
    for index, name in enumerate(NAMES):
        for folder in ("good", "gt"):
            path = Path(folder, f"{name}.png")
            grey = np.asarray(Image.open(path))
            path.unlink()
            kinds = [(".PNG", np.dstack([grey] * 3)), (".tif", grey * np.uint16(257)), (".Bmp", grey)]
            suffix, content = [*kinds, (".png", grey > 0), (".png", grey // 255)][index % (5 if folder == "gt" else 3)]
            Image.fromarray(content).save(path.with_suffix(suffix))
    for extra in ("good/Thumbs.db", "gt/._00_fog.png", "good/not_in_gt.png"):
        Path(extra).write_text("not an image")
    assert score("good", "--gt", "gt", "--json") == twin


def test_bad_folders_and_files_are_named(score):
    Path("bad/03_rain.png").unlink()
    Path("bad/04_fog.png").unlink()
    assert re.search(
        r"bad has no prediction for 2 .*03_rain.png, 04_fog.png", score("good", "bad", "--gt", "gt", status=1)
    )
    assert "nowhere is not a folder" in score("nowhere", "--gt", "gt", status=1)
    Path("good/19_rain.png").write_bytes(b"")
    assert "19_rain.png" in score("good", "--gt", "gt", "-o", "out", status=1)
    assert not Path("out").exists()


def test_other_sizes_are_resized_counted_and_left_alone(score):
    path = Path("good/00_fog.png")
    small = Image.open(path).resize((10, 8))
    small.resize((20, 16), Image.Resampling.BILINEAR).save(path)
    twin = score("good", "--gt", "gt", "--json")["good"]["all"]
    small.save(path)
    before = path.read_bytes()
    assert score("good", "--gt", "gt", "--json")["good"]["all"] == pytest.approx(twin, abs=1e-3)
    assert "Maps resized to their masks: good (1)." in score("good", "--gt", "gt")
    assert path.read_bytes() == before


@pytest.mark.parametrize("out", ["gt", "good/.", "gt/00_fog.png"])
def test_reports_never_go_into_an_input(score, out):
    assert str(Path(out)) in score("good", "--gt", "gt", "-o", out, status=1)
    assert [len(list(Path(folder).iterdir())) for folder in ("gt", "good")] == [20, 20]


def test_the_papers_figures_join_only_its_own_splits(score):
    names = [f"{weather}{index}_{weather}" for weather, n in paper.IMAGES["test_real"].items() for index in range(n)]
    write_folder("real/gt", names=names)
    text = score("real/gt", "--gt", "real", "--paper", "-o", "out", "--columns", "s", "params")
    assert rows("out/table.csv")[-1] == {"method": "WFANet (paper)", "real/s": "0.9248", "params": "50.87"}
    assert re.search(r"WFANet \(paper\) +- +0.0159 +0.9248", text)
    assert "Table 5" in text and "running means" in text
    assert "(paper)" not in score("real/gt", "--gt", "real")
    write_folder("test_real/gt")
    assert "(paper)" not in score("good", "--gt", "test_real", "--paper")


def test_reports(score):
    awkward = "=<script>_$x^$"
    Path("bad").rename(awkward)
    write_folder("input", 99, NAMES[1:])
    scores = score(awkward, "good", "--gt", "gt", "-o", "out", "--details")
    assert json.loads(Path("out/scores.json").read_text()) == {"version": 1, "results": scores}
    assert [row["method"] for row in rows("out/scores.csv")] == [f"'{awkward}", "good"]
    assert float(rows("out/scores.csv")[1]["s"]) == scores["good"]["all"]["s"]
    fog = next(row for row in rows("out/by_weather.csv") if (row["weather"], row["method"]) == ("fog", "good"))
    assert float(fog["mae"]) == scores["good"]["by_weather"]["fog"]["mae"]
    lead = rows("out/intervals.csv")[0]
    assert (lead["method"], lead["against"]) == ("good", f"'{awkward}")
    assert float(lead["p"]) == scores["good"]["paired"]["all"]["mae"]["p"]
    images = [row for row in rows("out/per_image.csv") if row["method"] == "good"]
    assert [row["image"] for row in images] == NAMES
    assert np.mean([float(row["s"]) for row in images]) == pytest.approx(scores["good"]["all"]["s"])
    assert max(float(row["f"]) for row in rows("out/curves.csv")[256:]) == scores["good"]["all"]["f_max"]
    for name in ("pr", "f", "e"):
        assert Image.open(f"out/{name}_curve.png").width > 800
        assert Path(f"out/{name}_curve.pdf").read_bytes().startswith(b"%PDF")
    for name in ("scores", "by_weather", "by_size", "intervals"):
        assert "good" in Path(f"out/{name}.md").read_text() and "good" in Path(f"out/{name}.tex").read_text()

    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("<script>") == 1
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert 'alt="Photo"' in page
    assert "<td>" not in page.split("<h3>Side by side")[1] and "<figcaption>good<" in page
    assert "&lt; 0.001" in page and 'class="marked"' in page and "<small>n = 10</small>" in page
    assert "<dt>MAE ↓</dt><dd>Mean absolute error" in page and "</svg>=&lt;script&gt;_$x^$</li>" in page
    assert Path("out/comparison.pdf").read_bytes().count(b"/Subtype /Image") == 6 * 4
    worst = re.search(r'good: the images of lowest S.*?class="title image">(\w+)', page, re.DOTALL)[1]
    assert worst == min(images, key=lambda row: float(row["s"]))["image"]

    if browser := shutil.which("chromium"):
        click = "<script>document.querySelectorAll('thead th')[3].click()</script></body>"
        Path("clicked.html").write_text(page.replace("</body>", click), encoding="utf-8")
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-background-networking",
            "--user-data-dir=profile",
            "--dump-dom",
        ]
        dom = subprocess.run(
            [browser, *flags, Path("clicked.html").absolute().as_uri()], capture_output=True, timeout=60
        )
        assert re.search(rb'<span class="name">(.*?)<', dom.stdout)[1] == b"good"


def test_a_report_on_one_image_in_each_of_two_splits(score):
    for folder in ("sets/a", "sets/b", "ours/a", "ours/b"):
        write_folder(folder, names=["only"])
    Path("cost.csv").write_text("config,params,macs\nOURS,1.5,20\nother,2,3\n")
    table = ["--costs", "cost.csv", "--columns", "wf", "macs"]
    score("ours", "--gt", "sets/a", "--gt", "sets/b", "-o", "out", *table, "--figure-images", "only.jpg")
    assert rows("out/table.csv") == [{"method": "ours", "a/wf": ANY, "b/wf": ANY, "macs": "20.0"}]
    assert float(rows("out/table.csv")[0]["b/wf"]) == pytest.approx(1)
    assert [rows(f"out/{split}/scores.csv")[0]["method"] for split in "ab"] == ["ours", "ours"]
    assert rows("out/a/by_weather.csv") == rows("out/a/intervals.csv") == []
    assert "too few scenes" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--images", "others"], "others has no photo for 20"),
        (["--images", "gt"], "holds the masks"),
        (["--figure-images", "00_fog", "99_fog"], "No test set has 99_fog."),
        (["--columns", "s", "iou"], "no column iou"),
        (["--columns", "params"], "--costs"),
        (["--costs", "gt/00_fog.png"], "Cannot read the costs"),
        (["--costs", "cost.csv"], "has costs for other, not for good"),
        (["--costs", "table.csv"], "never overwritten"),
    ],
)
def test_a_wrong_option_stops_the_report(score, options, message):
    write_folder("others", names=["another"])
    Path("cost.csv").write_text("config,params,macs\nother,2,3\n")
    Path("table.csv").write_text("config,params,macs\ngood,2,3\n")
    assert message in score("good", "--gt", "gt", "-o", ".", *options, status=1)
    assert not Path("scores.json").exists()


def test_the_best_two_are_compared_in_any_order(score):
    write_folder("near", 61)
    orders = (["bad", "good", "near"], ["near", "bad", "good"])
    first, second = ({m: d["leads"] for m, d in score(*order, "--gt", "gt", "--details").items()} for order in orders)
    assert first == second
    assert [first[method]["all"].get("mae", {}).get("against") for method in orders[0]] == [None, "near", "bad"]
    assert re.search(r"\nnear \* .* bad .* < 0.001\n", score(*orders[0], "--gt", "gt"))


def test_scoring_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mmwxsod", "score", "good", "--gt", "gt", "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", run.stderr))
    assert "cv2" in imported
    assert not imported & {"torch", "mmengine", "mmseg", "matplotlib", "jinja2", "rich", "scipy"}
