"""The manual's examples, run as they stand, and the docstrings that it leaves the arguments to."""

import inspect
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import mmseg
import numpy as np
import pytest
from mmengine.registry import FUNCTIONS
from mmseg import registry

from mmwxsod.apis import run
from mmwxsod.apis.config import load_config
from mmwxsod.cli import main
from mmwxsod.images import read_image, write_image
from mmwxsod.utils.stack import installed_names

DOCS = Path(__file__).parents[1] / "docs"
MMSEG = Path(mmseg.__file__).parent / ".mim"


def write_files(page, folder):
    """Each Python block that begins with a file's name."""
    text = (DOCS / page).read_text()
    for block, name in re.findall(r"```python\n(# ([\w/]+\.py).*?)```", text, re.DOTALL):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(block)
    return text


def test_a_method_of_ones_own(drawn_wxsod, tmp_path, monkeypatch, capsys):
    pytest.importorskip("onnxscript")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    text = write_files("own_method.md", tmp_path)
    shutil.copytree(drawn_wxsod, tmp_path / "data/WXSOD")
    small = ["model.backbone.pretrained=False", "train_dataloader.dataset.indices=2", "train_dataloader.batch_size=2"]
    commands = [shlex.split(line) for line in re.findall(r"^mmwxsod (.*)", text, re.MULTILINE)]
    for command in commands:
        assert main(command + ["--cfg-options", *small] * (command[0] == "train")) == 0
    log = "".join(path.read_text() for path in tmp_path.glob("work_dirs/edge/*/*.log"))
    assert all(words in log for words in ("is a my_sod.EdgeGuidedHead", "decode.loss_edge", "decode.loss_side3"))
    assert len(list(tmp_path.glob("out/*.png"))) == 5 and (tmp_path / "edge.onnx").exists()

    monkeypatch.delitem(registry.MODELS.module_dict, "EdgeGuidedHead")
    assert main(commands[2][:-2]) == 1 and "--import MODULE" in capsys.readouterr().err


@pytest.mark.parametrize("runner", ["WXSODRunner", "Runner"])
def test_a_weather_head_on_cityscapes(tmp_path, monkeypatch, runner):
    monkeypatch.chdir(tmp_path)
    for name in ("_base_", "pspnet"):
        shutil.copytree(MMSEG / "configs" / name, tmp_path / name)
    write_files("integration.md", tmp_path)
    rng = np.random.default_rng(0)
    for name in ("train/a/0", "train/a/1", "val/a/0"):
        write_image(
            f"data/cityscapes/leftImg8bit/{name}_leftImg8bit.png", rng.integers(256, size=(40, 80, 3), dtype="u1")
        )
        write_image(
            f"data/cityscapes/gtFine/{name}_gtFine_labelTrainIds.png", rng.integers(19, size=(40, 80), dtype="u1")
        )
    options = {"runner_type": runner, "model.pretrained": None, "train_cfg.max_iters": 2, "param_scheduler": None}
    options |= {"model.data_preprocessor.size": (64, 96)}
    config = load_config("weather.py", options)
    del config.default_hooks["visualization"]
    for loader in (config.train_dataloader, config.val_dataloader):
        loader.update(num_workers=0, persistent_workers=False)
        next(step for step in loader.dataset.pipeline if "Resize" in step.type).scale = (48, 24)
    hub = run.train(config).message_hub
    assert (
        hub.get_scalar("train/aux_0.loss_ce").current() > 0 and hub.get_scalar("train/aux_1.loss_weather").current() > 0
    )
    assert 0 <= hub.get_scalar("val/weather/accuracy").current() <= 1 and hub.get_scalar("val/mIoU").current() >= 0


@pytest.mark.skipif("mmsegmentation" in installed_names(), reason="upstream's hands OpenCV a strided array")
def test_mmsegs_browse_dataset_shows_the_photos(narrow, tmp_path, monkeypatch):
    narrow(**{"train_dataloader.dataset.indices": 2}).dump(str(tmp_path / "c.py"))
    monkeypatch.setattr(
        sys, "argv", ["browse", str(tmp_path / "c.py"), "--output-dir", str(tmp_path / "seen"), "--not-show"]
    )
    runpy.run_path(str(MMSEG / "tools/analysis_tools/browse_dataset.py"), run_name="__main__")
    assert [read_image(path).mean() > 60 for path in (tmp_path / "seen").iterdir()] == [True, True]


def test_every_registered_class_explains_its_arguments():
    registries = [FUNCTIONS, *(getattr(registry, name) for name in registry.__all__)]
    ours = {kind for each in registries for kind in each.module_dict.values() if kind.__module__.startswith("mmwxsod")}
    assert len(ours) > 35
    for kind in filter(inspect.isclass, ours):
        assert kind.__doc__, kind
        if getattr(kind.__init__, "__module__", "").startswith("mmwxsod"):
            names = [
                name for name in inspect.signature(kind.__init__).parameters if name not in ("self", "args", "kwargs")
            ]
            assert [name for name in names if not re.search(rf"\b{name}[:`]", kind.__doc__)] == [], kind
