import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from mmwxsod.cli import main
from mmwxsod.engine import WarmupCosineLR, settings
from mmwxsod.engine.loss_watch import SKIPPED_STEPS, LossWatch
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.locks import locked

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
        ([], ["model.neck.chanels=3"], "cannot build CFMNeck: "),
        ([], ["model.neck.type=MyNeck"], "MyNeck, which is not registered. If the class is your own, name its module"),
        ([], ["train_cfg.max_epochs.x=1"], "mmwxsod: "),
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


def test_a_folder_in_use_or_with_a_best_checkpoint_is_refused(short_run, tmp_path, capsys):
    with locked(tmp_path):
        assert main(["train", *short_run(tmp_path)]) == 1 and "Another run is writing" in capsys.readouterr().err
    (tmp_path / "best.pth").write_text("an old run's")
    assert main(["train", *short_run(tmp_path)]) == 1 and "another run's" in capsys.readouterr().err


def test_gpus_that_torch_cannot_use_stop_the_run(short_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    assert main(["train", *short_run(tmp_path)]) == 1 and "8 GPUs, but torch cannot" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"), [("a = (", "SyntaxError"), ("a = b", "NameError"), ("_base_ = 'x.py'", "x.py")]
)
def test_a_broken_config_gets_one_line(tmp_path, capsys, text, cause):
    (tmp_path / "mine.py").write_text(text)
    assert main(["train", str(tmp_path / "mine.py")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "mine.py" in line and cause in line


def test_a_head_of_another_shape_is_trained_anew_only_on_request(short_run, trained_run, tmp_path, capsys):
    options = [f"load_from={trained_run / 'epoch_2.pth'}", "model.auxiliary_head.classes=[clean,fog]"]
    options += ["train_cfg.max_epochs=1", "optim_wrapper.optimizer.lr=0"]
    assert main(["train", *short_run(tmp_path, options=options)]) == 1 and "load_skip" in capsys.readouterr().err
    assert main(["train", *short_run(tmp_path, options=[*options, "load_skip=[auxiliary_head.classifier]"])]) == 0
    old, new = weights(trained_run / "epoch_2.pth"), weights(tmp_path / "epoch_1.pth")
    assert len(new["auxiliary_head.classifier.weight"]) == 2
    assert new["auxiliary_head.hidden.0.weight"].equal(old["auxiliary_head.hidden.0.weight"])


@pytest.mark.parametrize("steps", [1, 10, 50, 6250])
def test_the_schedule_reaches_its_rate_in_a_run_of_any_length(steps):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=3e-4)
    schedule, rates = WarmupCosineLR(optimizer, by_epoch=False, end=steps), []
    for _ in range(steps):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        schedule.step()
    assert max(rates) == pytest.approx(3e-4) and min(rates) > 0 and rates.index(max(rates)) <= 0.04 * steps
    assert sum(rates) / steps == pytest.approx(1.5e-4, rel=0.1) or steps == 1


def test_a_loss_scaler_may_skip_steps_but_not_for_ever():
    watch, bad = LossWatch(lag=False, skips_steps=True), {"loss": torch.tensor(torch.inf)}
    for step in range(2 * SKIPPED_STEPS + 1):
        watch.outputs({"loss": torch.tensor(1.0)} if step == SKIPPED_STEPS else bad, step, wait=False)
    with pytest.raises(MMWXSODError, match="not finite"):
        watch.outputs(bad, 0, wait=False)
