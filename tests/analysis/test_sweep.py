import csv
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from mmwxsod.analysis import sweep
from mmwxsod.analysis.sweep_plan import plan_tests, plan_training
from mmwxsod.apis.config import load_config
from mmwxsod.benchmark import score_folders
from mmwxsod.cli import main
from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import write_text
from mmwxsod.zoo import find_config

SHORT = ["--cfg-options", "train_cfg._delete_=True", "train_cfg.type=IterBasedTrainLoop", "train_cfg.max_iters=2"]
SHORT += ["train_dataloader.batch_size=4", "model.data_preprocessor.weather.type=RandomWeather"]


@pytest.fixture
def launched(monkeypatch):
    """The command lines that sweeps start. Each only writes the files that the real command would."""
    lines = []

    def start(line, stdout, **_):
        lines.append(line)
        folder = Path(line[-1].removeprefix("--work-dir="))
        if "test" in line:
            write_text(folder / "scores.json", json.dumps({"all": dict(mae=0.1, s=len(lines) / 100)}))
        elif "clean" in (folder / "sweep/config.py").read_text():
            stdout.write("mmwxsod: out of memory\n")
            return SimpleNamespace(wait=lambda: 1, terminate=lambda: None)
        else:
            write_text(folder / "epoch_1.pth", "")
        return SimpleNamespace(wait=lambda: 0, terminate=lambda: None)

    monkeypatch.setattr(sweep, "subprocess", SimpleNamespace(**{**vars(subprocess), "Popen": start}))
    return lines


def rows_of(out):
    return {row["run"]: row for row in csv.DictReader((out / "sweep.csv").read_text().splitlines())}


def test_it_trains_tests_and_then_skips(narrow, scenes, tmp_path, capsys):
    shutil.copytree(scenes / "wxsod/test_real", tmp_path / "tests/test_real")
    out = tmp_path / "out"
    roots = ["--data-root", str(scenes / "clean"), "--test-root", str(tmp_path / "tests")]
    assert main(["sweep", narrow, "-o", str(out), *roots, *SHORT]) == 0
    (scores,) = out.glob("*/test_real-*/scores.json")
    row, tested = rows_of(out)[narrow], json.loads(scores.read_text())["all"]
    assert tested["n"] == 12 and float(row["test_real/s"]) == tested["s"] and float(row["macs"]) > 0
    assert (out / "sweep.png").exists() and (out / "sweep.pdf").exists()
    (reported,) = json.loads((out / "report/scores.json").read_text())["results"].values()
    assert reported["all"]["s"] == pytest.approx(tested["s"]) and (out / "report/comparison.pdf").exists()

    logs = {log: log.read_bytes() for log in out.rglob("*.log")}
    assert main(["sweep", narrow, "-o", str(out), *roots, *SHORT]) == 0
    assert logs == {log: log.read_bytes() for log in out.rglob("*.log")}
    assert "already trained" in capsys.readouterr().out


def test_a_failed_run_stops_no_other(narrow, scenes, tmp_path, launched, capsys):
    assert (
        main(["sweep", narrow, "-o", str(tmp_path), "--data-root", str(scenes / "clean"), str(scenes / "wxsod")]) == 1
    )
    rows = rows_of(tmp_path)
    assert [rows["clean"]["test_sys/s"], rows["wxsod"]["test_sys/s"], rows["wxsod"]["test_real/s"]] == [
        "",
        "0.03",
        "0.04",
    ]
    printed = capsys.readouterr().out
    assert "out of memory" in printed and "Failed: clean." in printed


def test_it_resumes_and_notices_changes(narrow, scenes, tmp_path, launched, capsys):
    command = ["sweep", narrow, "-o", str(tmp_path), "--data-root", str(scenes / "wxsod"), "--nproc", "2"]
    assert main(command) == 0
    assert launched[0][2] == "torch.distributed.run" and "--nproc-per-node=2" in launched[0]
    assert "--resume" not in launched[0]

    (record,) = tmp_path.glob("*/run.json")  # As a kill after the first epoch leaves it
    record.write_text(json.dumps({**json.loads(record.read_text()), "checkpoint": None}))
    write_text(record.with_name("best.pth"), "")
    assert main([*command, "--cfg-options", "test_dataloader.batch_size=2"]) == 0
    assert "--resume" in launched[3] and launched[4][-3].endswith("best.pth")

    assert main([*command, "--cfg-options", "optim_wrapper.optimizer.lr=0.1"]) == 0
    assert "optim_wrapper.optimizer.lr changed since" in capsys.readouterr().out
    assert len(launched) == 9 and "--resume" not in launched[6] and record.with_name("epoch_1.pth").exists()


def test_seeds_make_one_row_and_one_report(narrow, scenes, tmp_path, monkeypatch):
    masks, seeds = scenes / "wxsod/test_sys/gt", []

    def launch(self, command, step, folder, *arguments):
        if command == "train":
            seeds.append(step.config.randomness.seed)
            return write_text(folder / "iter_9.pth", "")
        (folder / "maps").mkdir(parents=True)
        for mask in sorted(masks.iterdir())[:5]:
            Image.open(mask).rotate(9 * seeds[-1]).save(folder / "maps" / mask.name)
        write_text(folder / "scores.json", json.dumps({"all": dict(n=5, s=seeds[-1] / 10)}))

    monkeypatch.setattr(sweep.Sweep, "_launch", launch)
    config, out = tmp_path / "seanet_x_1xb6.py", tmp_path / "out"
    config.write_text(f"_base_ = {str(find_config(narrow))!r}")
    data = dict(data_root=scenes / "wxsod", indices=5)
    data |= {"data_prefix.img_path": masks.with_name("input"), "data_prefix.seg_map_path": masks}
    options = [f"test_dataloader.dataset.{key}={value}" for key, value in data.items()]
    options.append(f"train_dataloader.dataset.data_root={scenes / 'wxsod'}")
    command = ["sweep", str(config), "-o", str(out), "--cfg-options", *options, "--columns", "s", "wf", "params"]
    assert main([*command, "--figure-images", "nowhere"]) == main([*command, "--seeds", "1", "1"]) == 1
    assert main([*command, "--seeds", "1", "2", "6"]) == 0 and seeds == [1, 2, 6]

    subset = tmp_path / "subset"
    shutil.copytree(masks, subset, ignore=lambda _, names: sorted(names)[5:])
    wf = [run.scores()["all"]["wf"] for run in score_folders(out.glob("*/*/maps"), subset, weighted_f=True).values()]
    row = rows_of(out)["SEANet"]
    assert list(row) == ["run", "test_sys/s", "test_sys/s_std", "test_sys/wf", "test_sys/wf_std", "params"]
    expected = [0.3, statistics.stdev([0.1, 0.2, 0.6]), statistics.mean(wf), statistics.stdev(wf)]
    assert list(map(float, list(row.values())[1:5])) == pytest.approx(expected)
    assert f"{expected[2]:.4f} ± {expected[3]:.4f}" in (out / "report/report.html").read_text(encoding="utf-8")


def test_a_run_by_iterations_resumes_and_tests_its_newest_checkpoint(narrow, scenes, tmp_path, launched):
    config, runs = {"run": load_config(narrow)}, sweep.Sweep(tmp_path, [scenes / "wxsod"])
    folder = tmp_path / f"{narrow}-{plan_training(config['run'], scenes / 'wxsod', 1).digest}"
    for name in ("iter_9.pth", "iter_10.pth"):  # Killed before it wrote last_checkpoint
        write_text(folder / name, "")
    runs.run(config)
    assert "--resume" in launched[0] and str(folder / "iter_10.pth") in launched[1]


def test_a_stored_run_is_found_whatever_its_display_settings(narrow, scenes, tmp_path, launched):
    step, folder = plan_training(load_config(narrow), scenes / "wxsod", 1), tmp_path / f"{narrow}-0123456789"
    settings = step.settings | {"visualizer.type": "SegLocalVisualizer", "visualizer.vis_backends.0.type": "Local"}
    write_text(folder / "run.json", json.dumps(dict(data=str(step.data), settings=settings, checkpoint="epoch_5.pth")))
    config = load_config(narrow, {"visualizer.type": "Visualizer", "log_processor.by_epoch": False})
    sweep.Sweep(tmp_path, [scenes / "wxsod"], seeds=[0]).run({"run": config})
    assert len(launched) == 2 and all("test" in line and str(folder / "epoch_5.pth") in line for line in launched)


def test_a_run_is_known_by_its_settings_and_files(narrow, scenes, tmp_path):
    config = load_config(narrow)
    digest = plan_training(config, scenes / "wxsod", 1).digest
    moved = shutil.copytree(scenes / "wxsod", tmp_path / "moved")
    assert plan_training(load_config(narrow, {"train_dataloader.num_workers": 1}), moved, 1).digest == digest
    assert plan_training(config, moved, 2).digest != digest
    edited = moved / "train_sys/input/00000_fog.png"
    edited.write_bytes(edited.read_bytes()[::-1])  # Its name and size stay.
    assert plan_training(config, moved, 1).digest != digest


def test_the_test_splits_stay_while_the_training_set_varies(narrow, scenes, tmp_path):
    config, roots = load_config(narrow, data_root=tmp_path), [scenes / "clean", scenes / "wxsod"]
    training = plan_training(config, roots[0], 1)
    assert training.data == scenes / "clean/images"
    tests = plan_tests(training.config, None, roots)
    assert [test.data for test in tests] == [scenes / "wxsod/test_sys", scenes / "wxsod/test_real"]
    with pytest.raises(MMWXSODError, match="no test set"):
        plan_tests(config, None, roots[:1])
    with pytest.raises(MMWXSODError, match="for testing"):
        plan_training(config, scenes / "wxsod/test_sys", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="Locks are inherited on POSIX only.")
def test_a_process_that_outlived_its_sweep_keeps_its_run(tmp_path):
    with (tmp_path / "train.log").open("a") as log:
        sweep._claim(log)
        orphan = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stdout=log)
    with (tmp_path / "train.log").open("a") as log:
        with pytest.raises(MMWXSODError, match="still writes"):
            sweep._claim(log)
        orphan.communicate(b"\n")
        sweep._claim(log)
