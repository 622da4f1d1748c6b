"""What only a GPU can show. `make test-gpu` runs these; with MMWXSOD_REHEARSE=1 they run on a CPU too."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from mmengine.hooks import Hook

from mmwxsod import Predictor
from mmwxsod.apis import run
from mmwxsod.apis.config import load_config
from mmwxsod.cli import main
from mmwxsod.images import read_map, write_image
from mmwxsod.synthesis.scenes import draw_scene

ON_GPU = torch.cuda.is_available()
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not ON_GPU and "MMWXSOD_REHEARSE" not in os.environ, reason="no GPU")]
TOOLS = Path(__file__).parents[2] / "tools"


def stored(path):
    return torch.load(path, weights_only=True)


@pytest.fixture(scope="module")
def scenes():
    """Drawn photos, and `lite`'s maps of them in fp32 on the CPU."""
    photos = [draw_scene(120, 160, np.random.default_rng(seed))[0] for seed in range(6)]
    return photos, [prediction.saliency for prediction in Predictor("lite", "cpu", "fp32")(photos)]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 2e-3), ("bf16", 1e-2)])
def test_predict_agrees_with_the_cpu(scenes, tmp_path, precision, tolerance):
    (photos, expected), count = scenes, 140 if ON_GPU else 6  # enough batches to replay a graph, and a short one
    for index in range(count):
        write_image(tmp_path / f"in/{index}.png", photos[index % 6])
    assert (
        main(["predict", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "-m", "lite", "--precision", precision])
        == 0
    )
    for index in range(count):
        ours = read_map(tmp_path / f"out/{index}.png") / 255
        assert np.abs(ours - np.round(expected[index % 6] * 255) / 255).mean() < tolerance


def test_threads_share_predictors(scenes):
    (photos, expected), predictors = scenes, [Predictor("lite"), Predictor("lite")]
    with ThreadPoolExecutor(6) as pool:
        maps = pool.map(lambda index: predictors[index % 2](photos[index % 5]).saliency, range(100 if ON_GPU else 12))
        assert max(np.abs(ours - expected[index % 5]).mean() for index, ours in enumerate(maps)) < 1e-2


def test_a_cut_out_and_a_video_agree_with_the_cpu(scenes, tmp_path):
    photo = np.pad(scenes[0][0], ((100, 100), (120, 120), (0, 0)), "edge")  # A small object gets a second pass.
    write_image(tmp_path / "in/photo.png", photo)
    clip = cv2.VideoWriter(str(tmp_path / "in/clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, photo.shape[1::-1])
    for shift in range(40 if ON_GPU else 3):
        clip.write(np.roll(photo, shift, 1))
    clip.release()
    for name, flags in (("default", []), ("cpu", ["--device", "cpu", "--precision", "fp32"])):
        command = ["predict", tmp_path / "in", "-o", tmp_path / name, "-m", "lite", "--format", "mask", *flags]
        assert main([*map(str, command)]) == 0
    masks = [read_map(tmp_path / name / "photo.png") > 127 for name in ("default", "cpu")]
    clips = [frames_of(tmp_path / name / "clip.mp4") > 127 for name in ("default", "cpu")]
    for ours, expected in (masks, clips):
        assert (ours & expected).sum() > 0.95 * (ours | expected).sum()


def frames_of(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


@pytest.mark.parametrize(
    ("command", "result"),
    [
        (["tsne", "{}"], "*.png"),
        (["features", "{}", "--limit", "1"], "*.png"),
        (["confusion", "{}"], "confusion.json"),
        (["severity", "{}/input", "{}/gt", "--limit", "2", "--weathers", "fog"], "severity.csv"),
    ],
)
def test_an_analysis_runs(drawn_wxsod, tmp_path, command, result):
    arguments = [word.format(drawn_wxsod / "train_sys") for word in command]
    assert main([*arguments, "-m", "lite", "-o", str(tmp_path)]) == 0
    assert any(tmp_path.rglob(result))


@pytest.mark.parametrize("options", [[], ["sync_bn=torch"]])
def test_every_gpu_trains_and_tests_through_nccl(short_run, tmp_path, options):
    ranks, environment = max(torch.cuda.device_count(), 1), {**os.environ, "PYTHON": sys.executable}
    options = [*options, "train_dataloader.batch_size=2", "train_cfg.max_epochs=1"]
    for script, extra in (("dist_train.sh", []), ("dist_test.sh", [tmp_path / "epoch_1.pth"])):
        command = ["bash", TOOLS / script, *short_run(tmp_path, *extra, ranks, options=options)]
        subprocess.run(command, env=environment, check=True, timeout=200)
    assert json.loads((tmp_path / "scores.json").read_text())["all"]["n"] == 5
    log = "".join(path.read_text() for path in tmp_path.glob("*/*.log"))
    assert ("is synchronised" if len(options) > 2 and ON_GPU else "the graphed step") in log


def test_amp_survives_a_skipped_step_and_resumes(narrow, tmp_path):
    class Overflow(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch=None):
            runner.model.auxiliary_head.loss_weight = torch.inf if runner.iter == 2 and ON_GPU else 1.0

    config = narrow(**{"train_cfg.max_epochs": 1})
    if ON_GPU:
        config.optim_wrapper.type = "AmpOptimWrapper"
    runner = run.build_runner(config)
    runner.register_hook(Overflow())
    runner.train()
    config.optim_wrapper.type, config.resume, config.train_cfg.max_epochs = "OptimWrapper", True, 2
    assert np.isfinite(run.train(config, amp=True).message_hub.get_scalar("train/loss").data[0]).all()
    assert not ON_GPU or stored(tmp_path / "run/epoch_2.pth")["optimizer"]["loss_scaler"]["scale"] < 2**16


@pytest.mark.parametrize("compile", [False, True] if ON_GPU else [False])
def test_a_resumed_run_sees_the_same_losses(narrow, tmp_path, compile):
    """With workers, dropout and fresh weather. The rate is 0, since a GPU's sums are not repeatable."""
    options = {"model.data_preprocessor.weather": dict(type="RandomWeather", camera=0.5), "train_cfg.compile": compile}
    options |= {"optim_wrapper.optimizer.lr": 0, "train_dataloader.num_workers": 2}
    whole = run.train(narrow(**options)).message_hub.get_scalar("train/loss").data[0]
    (tmp_path / "run/epoch_2.pth").unlink()
    resumed = run.train(narrow(resume=True, **options)).message_hub.get_scalar("train/loss").data[0]
    assert resumed == pytest.approx(whole[-len(resumed) :], rel=5e-3) and np.ptp(resumed) > 0.02


@pytest.mark.parametrize("name", ["segformer_mit-b2", "upernet_r50"])
def test_a_stock_model_trains_tests_and_predicts(name, drawn_wxsod, scenes, tmp_path):
    options = {"work_dir": str(tmp_path), "train_cfg.max_epochs": 1, "train_dataloader.batch_size": 2}
    options |= {"train_dataloader.dataset.indices": 8 if ON_GPU else 2}
    config = load_config(f"{name}_1xb6-50e_wxsod-384x384", options, drawn_wxsod)
    config.model.backbone.update({"init_cfg": None} if "init_cfg" in config.model.backbone else {"pretrained": False})
    run.train(config)
    assert 0 <= run.test(config, tmp_path / "epoch_1.pth")["s"] <= 1
    assert [each.saliency.shape for each in Predictor(tmp_path / "epoch_1.pth")(scenes[0])] == [(120, 160)] * 6
