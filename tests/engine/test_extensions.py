"""Each way of extending mmseg trains under our runner as it does under mmengine's own."""

import copy
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS, MODELS
from torch.nn import functional as F

from mmwxsod.apis import run
from mmwxsod.models import MSFMHead, WFANet

pytestmark = pytest.mark.gpu
STEPS = 8  # A graph is recorded on the third, and again three after a change.


@MODELS.register_module(force=True)
class OwnLoss(WFANet):
    def loss(self, inputs, data_samples):
        assert isinstance(data_samples, list) and inputs.view(len(inputs), -1).ndim == 2
        return {**super().loss(inputs, data_samples), "loss_decay": self.neck.outputs[0].conv.weight.square().sum()}


@MODELS.register_module(force=True)
class OwnStep(WFANet):
    def train_step(self, data, optim_wrapper):
        super().train_step(data, optim_wrapper)
        return {**super().train_step(data, optim_wrapper), "steps": 2}


@MODELS.register_module(force=True)
class EdgeHead(MSFMHead):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)

    def loss(self, features, data_samples, train_cfg):
        edges = torch.stack([sample.gt_edge_map.data for sample in data_samples]).float()
        guess = F.interpolate(features[0][:, :1].float(), edges.shape[2:])
        return {**super().loss(features, data_samples, train_cfg), "loss_edge": F.mse_loss(guess, edges)}


@HOOKS.register_module(force=True)
class Meddle(Hook):
    def __init__(self, how):
        self.how = how

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        model = runner.model
        if self.how == "labels":
            data_batch["data_samples"][0].gt_sem_seg.data.fill_(1)
        elif self.how == "unfreeze":
            model.backbone.requires_grad_(runner.iter >= 4)
        elif self.how == "settings" and runner.iter >= 4:
            model.decode_head.loss_decode[0].loss_weight, model.auxiliary_head.loss_weight = 5.0, 0.1
            model.neck.eval()
        elif self.how == "torch hook" and runner.iter == 4:
            model.neck.outputs[0].register_forward_hook(lambda _, __, x: x * (runner.iter % 2))


class Record(Hook):
    def __init__(self):
        self.losses = []

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.losses.append({name: torch.as_tensor(value).item() for name, value in outputs.items()})


EDGES = [
    *(dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations")),
    dict(type="SaliencyResize", size=(64, 64)),
    dict(type="GenerateEdge"),
    dict(type="PackSaliencyInputs"),
]
STOCK_HEAD = dict(_delete_=True, type="FCNHead", channels=8, num_classes=2, dropout_ratio=0)
BY_EPOCH = {
    "train_cfg": dict(_delete_=True, by_epoch=True, max_epochs=2),
    "train_dataloader.dataset.indices": STEPS * 2,
    "train_dataloader.sampler.type": "DefaultSampler",
    "default_hooks.checkpoint": None,
}
# What each changes in the config, and the reason that the log then gives for not taking the graphed step.
EXTENSIONS = {
    "none": ({}, None),
    "by epoch": (BY_EPOCH, None),
    "several passes": (
        {"train_dataloader.sampler.type": "DefaultSampler", "train_dataloader.dataset.indices": 12},
        None,
    ),
    "model's loss": ({"model.type": "OwnLoss"}, "OwnLoss"),
    "model's step": ({"model.type": "OwnStep"}, "OwnStep"),
    "head's loss on edges": (
        {"model.decode_head.type": "EdgeHead", "train_dataloader.dataset.pipeline": EDGES},
        "Edge",
    ),
    "stock head": ({"model.decode_head": STOCK_HEAD}, "FCNHead"),
    "unused branch": ({"model.auxiliary_head": None, "model.decode_head.takes_weather": False}, None),
    "distiller": ({"model.distiller": dict(type="Distiller", teacher_channels=8)}, None),
    "EMA and clipping": ({"custom_hooks": [dict(type="EMAHook")], "optim_wrapper.clip_grad": dict(max_norm=1)}, None),
    "accumulation": ({"optim_wrapper.accumulative_counts": 3}, "accumulates"),
    "groups": ({"optim_wrapper.paramwise_cfg": dict(custom_keys={"neck": dict(lr_mult=3)}, norm_decay_mult=0)}, None),
    **{how: ({"custom_hooks": [dict(type="Meddle", how=how)]}, None) for how in ("labels", "unfreeze", "settings")},
    "torch hook": ({"custom_hooks": [dict(type="Meddle", how="torch hook")]}, "has a torch hook"),
}


@pytest.fixture
def train(narrow, tiny, monkeypatch):
    """Nothing here is random but the initial weights and the order of the data, which both runners draw alike."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)

    def train(name, options, **settings):
        config = narrow(name, **settings)
        config.train_cfg = dict(type="IterBasedTrainLoop", max_iters=STEPS)
        config.train_dataloader.sampler.type = "InfiniteSampler"
        config.train_dataloader.dataset.pipeline = [step for step in EDGES if step["type"] != "GenerateEdge"]
        config.model.auxiliary_head.dropout, config.env_cfg.cudnn_benchmark = 0, False
        config.optim_wrapper.optimizer = dict(type="SGD", lr=1e-4, momentum=0.9, weight_decay=1)
        config.default_hooks.checkpoint = None
        config.merge_from_dict(copy.deepcopy(options))
        if config.model.get("distiller"):
            config.model.distiller.teacher = tiny
        runner, record = Runner.from_cfg(config) if name == "stock" else run.build_runner(config), Record()
        runner.register_hook(record)
        runner.train()
        state = dict(runner.model.state_dict())
        for hook in runner.hooks:
            state |= hook.ema_model.state_dict() if hasattr(hook, "ema_model") else {}
        return state, record.losses, next(Path(runner.log_dir).glob("*.log")).read_text()

    return train


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_it_trains_as_under_mmengines_runner(train, extension, monkeypatch):
    options, reason = EXTENSIONS[extension]
    weights, losses, _ = train("stock", options)
    exact = dict(atol=1e-4, rtol=2e-2) if torch.cuda.is_available() else dict(atol=0, rtol=0)
    torch.testing.assert_close(train("fp32", options, fp32=True)[0], weights, **exact)

    _, fast_losses, log = train("fast", options)
    for fast, stock in zip(fast_losses, losses, strict=True):
        terms = [name for name in stock if "loss" in name]
        assert fast.keys() == stock.keys()
        assert [fast[name] for name in terms] == pytest.approx([stock[name] for name in terms], rel=0.1, abs=0.03)
    (*_, last) = (line for line in log.splitlines() if "Training on" in line)
    assert reason in last.partition("own train_step, because")[2] if reason else "the graphed step" in last

    if not reason:  # Without bf16 the graphed step must give the weights too, up to the order of its sums.
        monkeypatch.setattr("mmwxsod.engine.train_step.has_fast_bf16", lambda _: False)
        torch.testing.assert_close(train("graphed", options)[0], weights, atol=1e-4, rtol=2e-2)


def test_mmengines_compile_takes_effect(train, monkeypatch):
    calls = []
    monkeypatch.setattr(torch, "compile", lambda step, **_: lambda *a, **k: calls.append(1) or step(*a, **k))
    assert "train_step is replaced" in train("fast", {"compile": True})[2] and len(calls) == STEPS


def test_a_hook_may_change_the_model_between_test_batches(narrow, tiny):
    class Adapt(Hook):
        def before_test_iter(self, runner, batch_idx, data_batch=None):
            runner.model.decode_head.predictor.conv.bias.data.fill_(1e3)

    config = narrow(load_from=tiny, **{"model.auxiliary_head.severity_weight": 1.0})
    runner = run.build_runner(config)
    runner.register_hook(Adapt())
    assert runner.test()["mae"] > 0.5  # Every pixel is marked.


@pytest.mark.skipif(torch.cuda.is_available(), reason="a fault of the CPU's kernels")
def test_dilated_depthwise_convolutions_train_in_fp32_on_a_cpu(train):
    head = dict(
        STOCK_HEAD, type="DepthwiseSeparableASPPHead", c1_in_channels=0, c1_channels=0, in_index=0, dilations=(1, 4)
    )
    assert "Training on cpu in fp32" in train("fast", {"model.decode_head": head})[2]
