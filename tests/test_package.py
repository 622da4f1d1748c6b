import ast
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import mmwxsod
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils import stack
from mmwxsod.zoo import CONFIGS, SHIPPED_MODELS, find_config, list_configs

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_configs_weights_and_templates(tmp_path):
    source = tmp_path / "source"
    for folder in ("mmwxsod", "configs"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    names = set(zipfile.ZipFile(next(source.glob("dist/*.whl"))).namelist())
    assert {name.replace("configs/", "mmwxsod/configs/", 1) for name in expected} <= names


def test_help_loads_no_heavy_library():
    code = "import sys, mmwxsod.cli; mmwxsod.cli.build_parser(); print({'torch', 'numpy', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_configs_are_found_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paper = find_config("wfanet")
    assert find_config(paper.stem) == find_config(f"configs/wfanet/{paper.name}") == paper
    assert [find_config(name).stem.split("_")[0] for name in SHIPPED_MODELS] == [
        f"wfanet-{name}" for name in SHIPPED_MODELS
    ]
    with pytest.raises(MMWXSODError, match="Did you mean wfanet"):
        find_config("wfnet")
    with pytest.raises(MMWXSODError, match="neither"):
        find_config(f"mine/{paper.name}")


def test_every_config_loads_and_an_outside_one_inherits(tmp_path):
    from mmwxsod.apis.config import load_config

    for name in list_configs():
        assert load_config(name).test_evaluator.type == "SaliencyMetric"
    (tmp_path / "mine.py").write_text(
        f'_base_ = "{{{{$MMWXSOD_CONFIGS:}}}}/{find_config("lite").relative_to(CONFIGS)}"'
    )
    assert load_config(tmp_path / "mine.py").model == load_config("lite").model


@pytest.mark.parametrize(
    ("installed", "absent", "cure"),
    [
        (["mmcv", "onedl-mmcv"], None, "pip uninstall mmcv onedl-mmcv"),
        ([], "mmseg", "pip install onedl-mmsegmentation"),
        (["mmcv", "mmengine"], "mmseg", "pip install mmsegmentation"),
    ],
)
def test_a_broken_stack_gets_its_cure(monkeypatch, installed, absent, cure):
    monkeypatch.setattr(stack, "installed_names", lambda: set(installed))
    monkeypatch.setattr(stack, "find_spec", lambda name: None if name == absent else name)
    with pytest.raises(MMWXSODError, match=cure):
        stack.check_stack()


@pytest.mark.parametrize("command", [["train", "wfanet"], ["score", "a", "--gt", "b"], ["inspect", "a"]])
def test_a_missing_libgl_gets_its_cure(tmp_path, command):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    result = subprocess.run([sys.executable, "-m", "mmwxsod", *command], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "apt-get install libgl1" in result.stderr


def test_every_library_that_is_imported_is_declared():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "mmwxsod").rglob("*.py"))
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    imported = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in nodes}
    declared = (ROOT / "setup.py").read_text() + (ROOT / "pyproject.toml").read_text()
    names = {"PIL": "pillow", "cv2": "opencv-python", "sklearn": "scikit-learn", "mmseg": "mmsegmentation"}
    wanted = imported - set(sys.stdlib_module_names) - {"imgaug"}  # Its own requirements would replace NumPy.
    assert [name for name in wanted if not re.search(rf'"(onedl-)?{names.get(name, name)}[">]', declared)] == []


@pytest.mark.parametrize("suite", ["inference", "training", "prediction", "synthesis", "scoring"])
def test_bench_times_each_suite(suite, monkeypatch, capsys):
    """On the narrow model, since only the plumbing is under test."""
    from mmwxsod.apis import config
    from mmwxsod.cli import main

    monkeypatch.setattr(config, "find_config", lambda _: find_config("wfanet_narrow_1xb16-5e_demo-96x96"))
    monkeypatch.setattr("mmwxsod.speed.prediction.Predictor", lambda _: mmwxsod.Predictor("lite"))
    monkeypatch.setattr("mmwxsod.speed.prediction.load_model", lambda _: load_model("lite"))
    assert main(["bench", suite, "--quick", "--json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{")]
    assert rows and all(row["ours"] > 0 for row in rows)
