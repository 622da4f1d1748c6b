"""The CPU's back end and its cache."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from mmseg.registry import MODELS

from mmwxsod import Predictor
from mmwxsod.apis import run
from mmwxsod.checkpoint.formats import read_checkpoint, write_checkpoint
from mmwxsod.deploy import cache, openvino_conversion
from mmwxsod.engine import eval_loops
from mmwxsod.images import write_image
from mmwxsod.models import MSFMHead

# Runs the command, and ends it at any attempt to reach a network or to start a process that could.
WATCHED = """
import os, sys
def watch(event, arguments):
    if event.startswith(("socket.connect", "socket.get", "socket.send", "urllib.", "os.fork")):
        print(event, arguments, flush=True)
        os._exit(3)
sys.addaudithook(watch)
from mmwxsod.cli import main
assert main(sys.argv[1:]) == 0
print(sorted({"torch", "mmengine", "scipy", "openvino", "openvino_telemetry"} & sys.modules.keys()))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MMWXSOD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def converts(caplog, model, precision="fp32", **options):
    caplog.clear()
    return Predictor(model, "cpu", precision, **options), "Converting" in caplog.text


def test_no_run_opens_a_connection_and_a_cached_one_imports_no_torch(tiny, photos, folder, tmp_path):
    write_image(tmp_path / "a.png", photos[0])
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if name != "CI"} | {"HOME": str(home)}  # as a user's
    command = [sys.executable, "-c", WATCHED, "predict", tmp_path / "a.png", "-m", tiny, "--device", "cpu", "-o"]
    first, second = (subprocess.run([*command, tmp_path / x], env=env, capture_output=True, text=True) for x in "xy")
    assert first.returncode == 0 and "Converting" in first.stderr and "telemetry" not in first.stdout, first
    assert second.stdout.endswith("['openvino']\n") and not second.stderr, second
    assert (tmp_path / "x/a.png").read_bytes() == (tmp_path / "y/a.png").read_bytes()
    assert not (home / "intel").exists()


def test_the_cache_goes_by_content_and_outlasts_damage(tiny, photos, folder, tmp_path, caplog):
    shutil.copy(tiny, path := tmp_path / "copy.pth")
    (first, converted), (second, again) = converts(caplog, tiny), converts(caplog, path)
    expected = first(photos[0])
    assert converted and not again and second.weathers == first.weathers
    assert np.array_equal(second(photos[0]).saliency, expected.saliency)

    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for damaged in b"", whole[:-999] + bytes(999):
        entry.write_bytes(damaged)
        assert cache.CacheEntry(path, "fp32").load() is None
    mended, converted = converts(caplog, path)
    assert converted and np.array_equal(mended(photos[0]).saliency, expected.saliency)
    assert cache.CacheEntry(path, "fp32").load() is not None

    checkpoint = read_checkpoint(path)
    checkpoint["state_dict"]["decode_head.predictor.conv.bias"] += 1
    write_checkpoint(path, checkpoint)
    others = (path, "fp32"), (tmp_path / "copy.pth", "bf16"), (path, "fp32", tmp_path)
    assert len({entry, *(cache.CacheEntry(*other).path for other in others)}) == 4


def test_a_cache_that_cannot_be_written_only_costs_time(tiny, predictor, photos, folder, caplog):
    folder.write_text("a file in its place")
    np.testing.assert_array_equal(converts(caplog, tiny)[0](photos[0]).saliency, predictor(photos[0]).saliency)
    assert "MMWXSOD_CACHE" in caplog.text


def test_the_cache_drops_its_oldest_files_and_no_others(tiny, folder, caplog, monkeypatch):
    folder.mkdir()
    for age, name in enumerate(["notes.txt", ".partial-killed.openvino", "old.openvino", "recent.openvino"]):
        with (folder / name).open("wb") as file:
            file.truncate(2**30)  # sparse
        os.utime(folder / name, (age, age))
    monkeypatch.setattr(cache, "MAX_BYTES", 2**31)
    converts(caplog, tiny)
    assert sorted(path.name for path in folder.iterdir())[1:] == ["notes.txt", "recent.openvino"]


def test_a_long_job_runs_in_streams_and_gives_the_same_maps(tiny, photos, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    predictor = Predictor(tiny, "cpu", "fp32")
    for found, photo in zip(predictor(photos * 7), photos * 7, strict=True):
        np.testing.assert_allclose(found.network_saliency, predictor(photo).network_saliency, atol=1e-6)
    assert vars(predictor.backend.run)["_in_streams"].get_property("NUM_STREAMS") == 2


def test_a_users_class_runs_although_ours_of_that_name_is_cached(tiny, predictor, photos, monkeypatch):
    class Inverted(MSFMHead):
        def logits(self, features, size):
            return {"saliency": -super().logits(features, size)["saliency"]}

    monkeypatch.setitem(MODELS.module_dict, "MSFMHead", Inverted)
    users = Predictor(tiny, "cpu", "fp32")
    assert predictor.backend.name == "OpenVINO, f32" and users.backend.name == "torch on cpu, float32"
    np.testing.assert_allclose(users(photos[0]).saliency, 1 - predictor(photos[0]).saliency, atol=1e-4)


def test_a_model_that_cannot_be_converted_still_predicts(tiny, predictor, photos, folder, caplog, monkeypatch):
    monkeypatch.setattr(openvino_conversion, "_traced", lambda *_: 1 / 0)
    in_torch = converts(caplog, tiny, batch_size=3)[0]
    assert "runs on torch" in caplog.text and not folder.exists()
    for found, photo in zip(in_torch(photos), photos, strict=True):
        np.testing.assert_allclose(found.saliency, predictor(photo).saliency, atol=1e-4)


def test_a_choice_that_tracing_froze_is_caught():
    class Chooses(torch.nn.Module):
        def forward(self, x):
            return {"y": x + 1 if x.mean() > 0.7 else x - 1}

    with pytest.raises(openvino_conversion.ConversionError, match="another y"):
        openvino_conversion.convert(Chooses(), torch.ones(1, 3, 4, 4), "fp32")


def test_a_large_test_set_runs_on_openvino_and_scores_as_fp32_does(narrow, trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr(eval_loops, "IMAGES_THAT_REPAY_CONVERTING", 1)
    fast, exact = (run.test(narrow(str(x), fp32=x), trained_run / "epoch_2.pth") for x in (False, True))
    assert "run on OpenVINO" in next(tmp_path.glob("False/*/*.log")).read_text()
    assert len(fast) > 4 and fast == pytest.approx(exact, abs=0.01)
