"""What every compared method must do. ONNX and DDP take minutes for all, so only `make test-methods` runs those."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from mmwxsod import Predictor
from mmwxsod.apis import run
from mmwxsod.apis.config import load_config
from mmwxsod.benchmark import paper
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.cli import main
from mmwxsod.deploy.torch_backend import torch_backend
from mmwxsod.images import resize_image
from mmwxsod.zoo import list_methods

pytestmark = pytest.mark.gpu
QUICK = ("minet", "admnet", "seanet")  # `make test` trains these; the others are as thorough, and slow.
METHODS = [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in list_methods()]
BACKEND = "torch on cuda" if torch.cuda.is_available() else "OpenVINO"


def small_config(name, data, work_dir):
    """The method's config for a few steps, on the smallest images that it takes, with no download."""
    options = {"work_dir": str(work_dir), "train_cfg.max_epochs": 1, "train_dataloader.batch_size": 2}
    options["train_dataloader.dataset.indices"] = 8 if torch.cuda.is_available() else 4
    options["optim_wrapper.optimizer.lr"] = 1e-5  # With no time to warm up, some of their rates blow a network up.
    config = load_config(name, options, data)
    # At 64, TRACER's high-pass filter removes every frequency, and its edge module reads rounding errors alone.
    side = config.model.get("probe_size", 128 if name == "tracer" else 64)
    for loader in (config.train_dataloader, config.test_dataloader):
        next(step for step in loader.dataset.pipeline if step.type == "SaliencyResize").size = (side, side)
    if "model_name" in config.model.backbone or "pretrained" in config.model.backbone:
        config.model.backbone.pretrained = False
    return config


@pytest.fixture(scope="module", params=METHODS)
def trained(request, drawn_wxsod, tmp_path_factory):
    config = small_config(request.param, drawn_wxsod, tmp_path_factory.mktemp(request.param))
    runner = run.train(config)
    yield config, runner, Path(runner.work_dir, "epoch_1.pth")
    Path(runner.work_dir, "epoch_1.pth").unlink()  # Together they would be gigabytes.


def test_they_are_the_papers():
    rows = Path(paper.__file__).with_suffix(".csv").read_text().splitlines()[1:]
    assert {row.split(",")[1].lower() for row in rows} == {"wfanet", *list_methods()}


def test_it_trains_every_weight_on_the_graphed_step(trained):
    """A loss that is not finite would have stopped the run, and DDP fails on a weight that gets no gradient."""
    step = trained[1].train_loop.step.graphed
    assert step is not None and len(step.used) == len(step.parameters)
    assert len(step.replay.recordings) == torch.cuda.is_available()


@pytest.fixture
def lively(trained, seed, photos, tmp_path):
    """A checkpoint whose maps are not flat, as they are after two steps; three images; and its torch model's maps."""
    model, description = load_model(trained[2])
    pixels = np.stack([resize_image(photo, description["input_size"]) for photo in photos])
    inputs = model.data_preprocessor.normalize(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255)
    seed(model, inputs, np.random.default_rng(0), norm_shift=1)
    with torch.no_grad():
        maps = model.infer(inputs[:3])["seg"].softmax(1)[:, 1].numpy()
    torch.save({**torch.load(trained[2], weights_only=True), "state_dict": model.state_dict()}, tmp_path / "m.pth")
    yield tmp_path / "m.pth", pixels[:3], maps
    (tmp_path / "m.pth").unlink()


def test_a_prediction_is_the_torch_models_whatever_its_batch(lively):
    checkpoint, pixels, maps = lively
    predictor = Predictor(checkpoint, precision="fp32", batch_size=3)
    assert predictor.backend.name.startswith(BACKEND)
    found = np.stack([each.network_saliency for each in (predictor(pixels[1]), *predictor(list(pixels)))])
    assert maps.std() > 0.01 and np.abs(found - maps[[1, 0, 1, 2]]).mean() < 1e-3


@pytest.mark.slow
def test_the_default_precision_errs_about_as_rounding_does(lively):
    """Random networks magnify rounding, each by its own factor. So the yardstick is torch at the same precision."""
    checkpoint, pixels, maps = lively
    predictor = Predictor(checkpoint)
    assert predictor.backend.name.startswith(BACKEND)
    found = np.stack([each.network_saliency for each in predictor(list(pixels))])
    rounded = torch_backend(*load_model(checkpoint), None, "auto", 3).run(pixels)["saliency"]
    # OpenVINO also rounds the steps that torch keeps in fp32, which takes TRACER to 1.7 times torch's error.
    assert np.abs(found - maps).mean() < 1e-3 + 2 * np.abs(rounded - maps).mean()


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="runs on the CPU alone")
def test_it_exports(trained, tmp_path):
    assert main(["export", "-m", str(trained[2]), "-o", str(tmp_path / "m.onnx")]) == 0  # It checks the file's outputs.
    (tmp_path / "m.onnx").unlink()


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="runs on the CPU alone")
def test_each_trains_under_distributed_data_parallel(drawn_wxsod, tmp_path):
    """In fp32, which takes `train_step` and so the wrapper's own all-reduce."""
    for name in list_methods():
        config = small_config(name, drawn_wxsod, tmp_path / name)
        config.merge_from_dict({"fp32": True, "train_dataloader.dataset.indices": 8, "default_hooks.checkpoint": None})
        config.dump(str(tmp_path / f"{name}.py"))
    (tmp_path / "all").write_text(
        "import json, pathlib, sys\nfrom mmwxsod.apis import config, run\nfolder = pathlib.Path(sys.argv[1])\n"
        "done = {path.stem: run.train(config.load_config(path)).iter for path in sorted(folder.glob('*.py'))}\n"
        "(folder / 'done.json').write_text(json.dumps(done))\n"
        "from mmwxsod.cli._runs import leave_group\nleave_group()"
    )
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = [sys.executable, "-m", *torchrun, "--local-addr=127.0.0.1", tmp_path / "all", tmp_path]
    subprocess.run(command, env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True, stdout=subprocess.DEVNULL)
    assert json.loads((tmp_path / "done.json").read_text()) == dict.fromkeys(list_methods(), 2)
