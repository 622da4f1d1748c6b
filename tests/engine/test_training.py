import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from mmwxsod.cli import main
from mmwxsod.engine import settings
from mmwxsod.engine.steps import GraphedStep

TOOLS = Path(__file__).parents[2] / "tools"


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def assert_same(first, second):
    torch.testing.assert_close(weights(first), weights(second), atol=0, rtol=0)


def test_a_killed_run_resumes_to_the_same_weights(short_run, tmp_path):
    """With dropout, augmentation, fresh weather and a seed that the first start draws."""
    options = ["train_cfg.max_epochs=4", "model.data_preprocessor.weather.type=RandomWeather"]
    killed, unseeded = tmp_path / "killed", [*options, "randomness.seed=None"]
    command = [sys.executable, TOOLS / "train.py", *short_run(killed, options=unseeded)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (killed / "epoch_1.pth").exists():
            time.sleep(0.005)
        process.kill()
    assert not (killed / "epoch_4.pth").exists()
    (killed / ".partial-0.pth").write_bytes(b"half a checkpoint")
    assert main(["train", *short_run(killed, "--resume", options=unseeded)]) == 0
    seed = torch.load(killed / "epoch_4.pth", weights_only=True)["meta"]["seed"]
    assert main(["train", *short_run(tmp_path / "whole", options=[*options, f"randomness.seed={seed}"])]) == 0
    assert_same(killed / "epoch_4.pth", tmp_path / "whole/epoch_4.pth")
    assert not list(killed.glob(".partial*"))


def test_loader_workers_change_nothing(short_run, trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr(settings.cv2, "getNumberOfCPUs", lambda: 8)
    assert main(["train", *short_run(tmp_path)]) == 0
    assert_same(tmp_path / "epoch_2.pth", trained_run / "epoch_2.pth")


def test_the_graphed_step_is_mmengines_step(short_run, tmp_path, monkeypatch):
    monkeypatch.setattr("mmwxsod.engine.train_loop.has_fast_bf16", lambda _: False)
    options = ["train_cfg.max_epochs=1", "optim_wrapper.optimizer.type=SGD"]
    assert main(["train", *short_run(tmp_path / "graphed", options=options)]) == 0
    monkeypatch.setattr(GraphedStep, "suits", lambda _: False)
    assert main(["train", *short_run(tmp_path / "plain", options=options)]) == 0
    torch.testing.assert_close(*(weights(tmp_path / name / "epoch_1.pth") for name in ("graphed", "plain")))


def test_a_run_may_resume_in_the_other_precision(short_run, trained_run, tmp_path):
    shutil.copy(trained_run / "epoch_1.pth", tmp_path)
    assert main(["train", *short_run(tmp_path, "--resume", "--fp32")]) == 0
    name = "backbone.model.layer1.0.conv1.weight"
    paths = trained_run / "epoch_1.pth", trained_run / "epoch_2.pth", tmp_path / "epoch_2.pth"
    start, fast, plain = (weights(path)[name] for path in paths)
    assert torch.cosine_similarity((fast - start).flatten(), (plain - start).flatten(), 0) > 0.7


def test_the_best_and_the_newest_are_kept(short_run, drawn_wxsod, tmp_path):
    from mmwxsod.apis.config import load_config
    from mmwxsod.apis.run import train

    config = load_config(short_run(tmp_path)[0], {"work_dir": str(tmp_path), "train_cfg.max_epochs": 3}, drawn_wxsod)
    config.val_dataloader, config.val_evaluator = config.test_dataloader, config.test_evaluator
    config.val_cfg = dict(type="FastValLoop")
    config.default_hooks.checkpoint.update(save_best="mae", max_keep_ckpts=1)
    maes = train(config).message_hub.get_scalar("val/mae").data[0]
    assert sorted(path.name for path in tmp_path.glob("*.pth")) == ["best.pth", "epoch_3.pth"]
    assert torch.load(tmp_path / "best.pth", weights_only=True)["meta"]["epoch"] == maes.argmin() + 1


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        (["--resume"], [], "no checkpoint to resume"),
        ([], ["optim_wrapper.optimizer.lr=1e30"], "loss is not finite"),
        ([], ["train_dataloader.batch_size=1000"], "do not fill one batch"),
        ([], ["load_from=lite"], "do not fit the model"),
        ([], ["load_from=nowhere.pth"], "nowhere.pth does not exist"),
    ],
)
def test_faults_stop_the_run(short_run, tmp_path, capsys, extra, options, message):
    assert main(["train", *short_run(tmp_path, *extra, options=options)]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.glob("*.pth"))


def test_another_run_is_not_overwritten(short_run, trained_run, capsys):
    assert main(["train", *short_run(trained_run)]) == 1
    assert "Pass --resume" in capsys.readouterr().err


def test_the_runs_config_survives_testing_and_being_the_input(short_run, trained_run, tmp_path):
    run = shutil.copytree(trained_run, tmp_path / "run")
    config = next(run.glob("*.py"))
    before = config.read_text()
    assert main(["test", *short_run(run, run / "epoch_2.pth", "--tta")]) == 0
    assert main(["train", str(config), "--work-dir", str(run), "--resume"]) == 0
    assert config.read_text() == before


def test_only_the_named_parts_learn(short_run, trained_run, tmp_path):
    from mmwxsod.apis.config import load_config
    from mmwxsod.apis.run import train

    start = trained_run / "epoch_2.pth"
    options = {"work_dir": str(tmp_path), "load_from": str(start), "train_cfg.max_epochs": 1}
    config = load_config(next(trained_run.glob("*.py")), options)
    config.custom_hooks = [dict(type="TrainOnlyHook", parts=["neck"])]
    model, before, after = train(config).model, weights(start), weights(tmp_path / "epoch_1.pth")
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed == {name for name, _ in model.neck.named_parameters("neck")}


def test_a_corrupt_image_is_named_from_inside_a_worker(short_run, drawn_wxsod, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(settings.cv2, "getNumberOfCPUs", lambda: 4)
    root = shutil.copytree(drawn_wxsod, tmp_path / "data")
    image = sorted((root / "train_sys/input").iterdir())[9]
    image.write_bytes(image.read_bytes()[:700])
    assert main(["train", *short_run(tmp_path, options=[f"train_dataloader.dataset.data_root={root}"])]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"mmwxsod: Cannot read {image}")


def test_a_full_disk_keeps_the_last_checkpoint(short_run, trained_run, tmp_path):
    shutil.copy(trained_run / "epoch_1.pth", tmp_path)
    arguments = short_run(tmp_path, "--resume", options=["default_hooks.checkpoint.max_keep_ckpts=1"])
    limited = ["bash", "-c", 'ulimit -f 500; exec "$@"', "-", sys.executable, TOOLS / "train.py", *arguments]
    result = subprocess.run(limited, capture_output=True, text=True)
    assert result.returncode == 1 and "Cannot write" in result.stderr and "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.glob("*.pth")] == ["epoch_1.pth"]
    assert_same(tmp_path / "epoch_1.pth", trained_run / "epoch_1.pth")
