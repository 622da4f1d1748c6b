import shutil

import pytest
import torch

from mmwxsod import Predictor
from mmwxsod.apis import run
from mmwxsod.errors import MMWXSODError

BY_ITERATION = {
    "train_cfg": dict(_delete_=True, type="IterBasedTrainLoop", max_iters=14, val_interval=7),
    "model.data_preprocessor.weather": dict(type="RandomWeather", camera=0.5),
    "default_hooks.checkpoint": dict(by_epoch=False, interval=11),
}


def stored(path):
    return torch.load(path, weights_only=True)


def resume(config, *checkpoints):
    config.resume = True
    for path in checkpoints:
        shutil.copy(path, config.work_dir)
    return run.train(config)


@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        (BY_ITERATION | {"train_dataloader.sampler.type": "InfiniteSampler"}, "iter_11", "iter_14"),
        (BY_ITERATION | {"train_dataloader.batch_size": 8}, "iter_11", "iter_14"),
        (BY_ITERATION | {"default_hooks.checkpoint.type": "CheckpointHook"}, "iter_11", "iter_14"),
        (
            {"train_dataloader.dataset.indices": 16, "default_hooks.checkpoint": dict(by_epoch=False, interval=3)},
            "iter_3",
            "iter_8",
        ),
        (
            {"train_dataloader.dataset.indices": 16, "custom_hooks": [dict(type="EMAHook", momentum=0.3)]},
            "epoch_1",
            "epoch_2",
        ),
    ],
)
def test_it_goes_on_to_the_weights_of_an_unbroken_run(narrow, tmp_path, options, first, last):
    run.train(narrow("whole", **options))
    (tmp_path / "broken").mkdir()
    resume(narrow("broken", **options), tmp_path / f"whole/{first}.pth")
    whole, broken = (stored(tmp_path / name / f"{last}.pth")["state_dict"] for name in ("whole", "broken"))
    torch.testing.assert_close(broken, whole, atol=0, rtol=0)
    assert Predictor(tmp_path / f"whole/{first}.pth").input_size == (96, 96)


def test_a_run_by_iterations_keeps_its_best_and_its_passes_in_out_dir(narrow, tmp_path):
    hook = dict(out_dir=str(tmp_path / "store"), save_best="s", rule="less", max_keep_ckpts=2)
    loop = dict(_delete_=True, by_epoch=False, max_iters=6, val_interval=2)
    config = narrow(train_cfg=loop, **{"default_hooks.checkpoint": hook, "train_dataloader.dataset.indices": 8})
    config.update(val_dataloader=config.test_dataloader, val_evaluator=config.test_evaluator, val_cfg={})
    scores = list(run.train(config).message_hub.get_scalar("val/s").data[0])
    assert sorted(path.name for path in tmp_path.glob("store/run/*.pth")) == ["best.pth", "iter_4.pth", "iter_6.pth"]
    assert stored(tmp_path / "store/run/best.pth")["meta"]["iter"] == 2 + 2 * scores.index(min(scores))
    config.train_cfg.max_iters = 8
    assert resume(config).iter == 8 and stored(tmp_path / "store/run/best.pth")["meta"]["score"] <= min(scores)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"optim_wrapper.optimizer.lr": 0.5}, r"optimizer.lr \(was 0.004, now 0.5\)"),
        ({"param_scheduler": [dict(type="ConstantLR")]}, "param_scheduler.0.type"),
        ({"train_dataloader.batch_size": 2}, "batch_size"),
        ({"train_dataloader.dataset.split": "test_sys"}, "dataset.split"),
        ({"train_dataloader.dataset.data_root": "other"}, "the files of"),
    ],
)
def test_a_change_that_cannot_be_applied_is_named(
    narrow, trained_run, drawn_wxsod, tmp_path, monkeypatch, options, named
):
    monkeypatch.chdir(tmp_path)
    other = shutil.copytree(drawn_wxsod, tmp_path / "other")
    first, second, *_ = sorted(other.glob("train_sys/input/*"))
    shutil.copy(first, second)
    config = next(shutil.copytree(trained_run, tmp_path / "run").glob("*.py"))
    before = config.read_text()
    with pytest.raises(MMWXSODError, match=named):
        resume(narrow(**options))
    assert config.read_text() == before


def test_more_epochs_on_moved_data_follow_the_longer_schedule(narrow, trained_run, drawn_wxsod, tmp_path):
    shutil.copytree(trained_run, tmp_path / "run")
    moved = str(shutil.copytree(drawn_wxsod, tmp_path / "moved"))
    runner = resume(narrow(**{"train_cfg.max_epochs": 3, "train_dataloader.dataset.data_root": moved}))
    steps = torch.arange(runner.max_iters * 2 // 3, runner.max_iters)
    expected = 0.004 * (1 + torch.cos(torch.pi * steps / runner.max_iters)) / 2
    assert list(runner.message_hub.get_scalar("train/lr").data[0]) == pytest.approx(expected.tolist(), rel=1e-4)


def test_version_1_resumes_with_its_groups_and_its_best(narrow, tmp_path):
    """It left frozen parameters out of the optimiser, and stored the best score with a sign."""
    frozen = dict(_delete_=True, type="ResNet", depth=18, stem_channels=8, base_channels=8, frozen_stages=1)
    options = {"model.backbone": frozen, "default_hooks.checkpoint.save_best": "mae"}
    configs = [narrow(name, **options, **{"train_dataloader.dataset.indices": 8}) for name in ("new", "old")]
    for config in configs:
        config.update(val_dataloader=config.test_dataloader, val_evaluator=config.test_evaluator, val_cfg={})
    run.train(configs[0])
    checkpoint = stored(tmp_path / "new/epoch_1.pth")
    state = checkpoint["optimizer"]["state"]
    assert len(state) < len(checkpoint["optimizer"]["param_groups"][0]["params"])
    checkpoint["optimizer"]["state"] = dict(enumerate(state[index] for index in sorted(state)))
    checkpoint["optimizer"]["param_groups"][0]["params"] = list(range(len(state)))
    meta = checkpoint["meta"]
    meta["mmwxsod"]["format_version"] = 1
    del meta["world_size"], meta["training_set"], meta["mmwxsod"]["input_bounds"]
    (tmp_path / "old").mkdir()
    torch.save(checkpoint, tmp_path / "old/epoch_1.pth")
    torch.save(checkpoint | {"meta": meta | {"merit": -1e-6}}, tmp_path / "old/best.pth")
    resume(configs[1])
    torch.testing.assert_close(*(stored(tmp_path / name / "epoch_2.pth")["state_dict"] for name in ("old", "new")))
    assert stored(tmp_path / "old/best.pth")["meta"]["merit"] == -1e-6
