import csv
import io
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from mmwxsod.benchmark import paper
from mmwxsod.benchmark.means import Mean
from mmwxsod.benchmark.tables import Column, Table
from mmwxsod.benchmark.wide_table import read_costs, wide_table
from mmwxsod.errors import MMWXSODError

AWKWARD = ["[bold]a_b[/bold]", "*x* | <b>&amp;", "=1+1", r"100% $#^~{}\input", "two\nlines", "é"]


def ranks(table):
    return [[cell.rank for cell in cells] for _, cells in table.body()]


def test_the_best_three_follow_each_columns_direction():
    rows = {str(index): dict(n=index, mae=index / 10, s=index / 10, mine=index) for index in range(5)}
    assert ranks(Table(rows)) == [[0, 1, 0, 0], [0, 2, 0, 0], [0, 3, 3, 0], [0, 0, 2, 0], [0, 0, 1, 0]]
    assert [row[3] for row in ranks(Table(rows, columns={"mine": Column("Mine", -1)}))] == [1, 2, 3, 0, 0]
    assert not any(map(any, ranks(Table(rows, ranked=False))))


def test_ties_as_printed_share_a_rank_and_gaps_get_none():
    rows = dict(a={"s": 0.90001}, b={"s": 0.90004}, c={}, d={"s": float("nan")}, e={"s": 0.5})
    assert ranks(Table(rows)) == [[1], [1], [0], [0], [2]]
    assert "| c | - |" in Table(rows).markdown()
    assert ranks(Table({"alone": {"s": 0.9}})) == [[0]]


def test_each_format_marks_the_best_three():
    table = Table({name: {"s": index / 10} for index, name in enumerate("abcd")})
    assert "| a | 0.0000 |\n| b | *0.1000* |\n| c | <ins>0.2000</ins> |\n| d | **0.3000** |" in table.markdown()
    assert r"{d} & \textcolor{red}{\textbf{0.3000}} \\" in table.latex()
    assert "\x1b[1;31m 0.3000" in table.text(colour=True)
    assert "\x1b" not in table.text()
    assert table.csv().splitlines() == ["method,s", "a,0.0", "b,0.1", "c,0.2", "d,0.3"]


def test_labels_stay_text():
    table = Table({label: {"s": -0.5} for label in AWKWARD})
    assert AWKWARD[0] in table.text()
    html = MarkdownIt("commonmark").enable("table").render(table.markdown())
    assert ">*x* | &lt;b&gt;&amp;amp;</td>" in html
    assert html.count("<tr>") == len(AWKWARD) + 1
    rows = list(csv.reader(io.StringIO(table.csv())))[1:]
    assert rows == [[label.replace("=", "'="), "-0.5"] for label in AWKWARD]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    rows = paper.published("test_sys") | {label: {"s": 0.5, "odd_key": "a&b"} for label in AWKWARD}
    Table(rows, title="50% of a_b", note="#1").write(tmp_path / "v1.2")
    scores = {label: {split: {"s": Mean.of([0.1, 0.2])} for split in AWKWARD} for label in AWKWARD}
    wide_table(scores, {AWKWARD[0]: {"params": 1.0}}, ["s", "mae", "params"]).write(tmp_path / "wide")
    columns = {"p": Column("[p]", 1, detail="[n] = 1", floor=0.001)}
    Table({"a": {"p": 0.0}}, columns=columns, marked=["a"]).write(tmp_path / "leads")
    (tmp_path / "main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,xcolor}\begin{document}"
        r"\input{v1.2.tex}\input{wide.tex}\input{leads.tex}\end{document}"
    )
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "main"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout
    assert b"Overfull" not in run.stdout


def test_the_wide_table_has_the_chosen_columns_under_each_split():
    scores = {
        "A": {"x_1": {"s": Mean.of([0.7, 0.8, 0.9]), "mae": 0.2, "f_max": 1.0}, "y": {"s": 0.5, "mae": 0.3}},
        "B": {"y": {"s": 0.6, "mae": 0.4}},
    }
    table = wide_table(scores, {"B": {"params": 2.5, "macs": 9.0}}, ["s", "params", "mae"])
    header, a, b = csv.reader(io.StringIO(table.csv()))
    assert header == ["method", "x_1/s", "x_1/s_std", "x_1/mae", "y/s", "y/mae", "params"]
    assert list(map(float, a[1:3])) == pytest.approx([0.8, 0.1]) and b == ["B", "", "", "", "0.6", "0.4", "2.5"]
    assert r" & \multicolumn{2}{c}{x\_1} & \multicolumn{2}{c}{y} & " in table.latex()
    assert r"\cmidrule(lr){2-3} \cmidrule(lr){4-5}" + "\n" in table.latex()
    assert r"{A} & 0.8000 $\pm$ 0.1000 & " in table.latex()


def test_configs_are_labelled_by_their_method(tmp_path):
    labels = {
        "seanet_mobilenetv2_1xb6": "SEANet",
        "minet_a_1xb6": "MINet (a)",
        "minet_b_1xb6": "minet_b_1xb6",
        "minet_b_2xb6": "minet_b_2xb6",
        "fsminet_none": "FSMINet",
        "wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384": "WFANet",
        "wfanet_r50-r18_1xb6-50e_wxsod-384x384": "wfanet_r50-r18_1xb6-50e_wxsod-384x384",
        "gelenet2_x": "gelenet2_x",
    }
    assert paper.short_labels({stem: stem for stem in labels}) == labels
    (tmp_path / "cost.csv").write_text("config,input,params,macs\nseanet_mobilenetv2_1xb6,384x384,2.7,3.2\n")
    assert read_costs(tmp_path / "cost.csv", ["SeaNet", "mine"]) == {"SeaNet": {"params": 2.7, "macs": 3.2}}


def test_the_papers_tables_agree_with_its_text():
    synthetic, real = paper.published("test_sys"), paper.published("test_real")
    assert len(synthetic) == 18
    assert [(table["WFANet"]["mae"], table["WFANet"]["s"]) for table in (synthetic, real)] == [
        (0.0229, 0.9051),
        (0.0159, 0.9248),
    ]
    assert 1 - synthetic["WFANet"]["mae"] / synthetic["GPONet"]["mae"] == pytest.approx(0.139, abs=1e-3)
    assert 1 - real["WFANet"]["mae"] / real["GeleNet"]["mae"] == pytest.approx(0.171, abs=1e-3)
    assert all(
        synthetic[name][key] == real[name][key] for name in real for key in ("backbone", "params", "macs", "fps")
    )
    assert [name for table in (synthetic, real) for name, row in table.items() if row["e_max"] < row["e_mean"]] == [
        "MEANet"
    ]
    assert [sum(images.values()) for images in paper.IMAGES.values()] == [1500, 554]
    with pytest.raises(MMWXSODError, match="not for DUTS"):
        paper.published("DUTS")
