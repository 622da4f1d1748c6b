"""mmseg's own entry points on our models, and our parts in stock models."""

import json

import cv2
import numpy as np
import pytest
import torch
from mmengine.runner import Runner
from mmseg.apis import MMSegInferencer, inference_model, init_model
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS

from mmwxsod import Predictor
from mmwxsod.apis import run
from mmwxsod.apis.config import load_config
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.cli import main
from mmwxsod.images import read_image, read_map, resize_image, write_image


@pytest.fixture(scope="module")
def files(trained_run, drawn_wxsod):
    photo = sorted((drawn_wxsod / "test_sys/input").iterdir())[0]
    return str(next(trained_run.glob("*.py"))), str(trained_run / "epoch_2.pth"), photo


def saliency(sample):
    return sample.seg_logits.data.softmax(0)[1].numpy()


def test_inference_apis_agree_with_the_test_loop(files, short_run, tmp_path):
    config, checkpoint, photo = files
    assert main(["test", *short_run(tmp_path, checkpoint, "--fp32", "--out", tmp_path / "maps")]) == 0
    expected = read_map(tmp_path / "maps" / f"{photo.stem}.png") / 255
    model = init_model(config, checkpoint, device="cpu")
    inferencer = MMSegInferencer(config, checkpoint, device="cpu")
    for sample in (
        inference_model(model, str(photo)),
        inference_model(model, cv2.imread(str(photo))),
        inferencer(str(photo), return_datasamples=True),
    ):
        np.testing.assert_allclose(saliency(sample), expected, atol=0.6 / 255)
        assert sample.pred_weather_scores.shape == (9,)
    np.testing.assert_array_equal(inferencer(str(photo), out_dir=str(tmp_path))["predictions"], saliency(sample) > 0.5)


def test_tta_scores_the_mean_of_its_views(files, short_run, tmp_path):
    config, checkpoint, photo = files
    assert main(["test", *short_run(tmp_path, checkpoint, "--fp32", "--tta", "--out", tmp_path / "maps")]) == 0
    model = init_model(config, checkpoint, device="cpu")
    write_image(tmp_path / "mirror.png", read_image(photo)[:, ::-1])
    plain, mirror = (saliency(inference_model(model, str(path))) for path in (photo, tmp_path / "mirror.png"))
    assert np.abs(plain - mirror[:, ::-1]).max() > 0.05
    merged = read_map(tmp_path / "maps" / f"{photo.stem}.png") / 255
    np.testing.assert_allclose(merged, (plain + mirror[:, ::-1]) / 2, atol=0.01)


def test_show_dir_paints_every_image(files, short_run, tmp_path):
    assert main(["test", *short_run(tmp_path, files[1], "--show-dir", tmp_path / "shown")]) == 0
    assert len(list((tmp_path / "shown").rglob("*.png"))) == 5


@pytest.fixture
def stock(short_run, drawn_wxsod, tmp_path):
    """A stock segmentor with our losses, weather head and fresh weather."""
    config = load_config(short_run(tmp_path)[0], {"work_dir": str(tmp_path), "train_cfg.max_epochs": 1}, drawn_wxsod)
    config.model = dict(
        type="EncoderDecoder",
        data_preprocessor=dict(type="SaliencyDataPreProcessor", weather=dict(type="RandomWeather")),
        backbone=dict(type="ResNet", depth=18, stem_channels=8, base_channels=8),
        decode_head=dict(
            type="FCNHead",
            in_channels=64,
            channels=8,
            num_classes=2,
            loss_decode=[dict(type="SaliencyBCELoss"), dict(type="SSIMLoss"), dict(type="SoftIoULoss")],
        ),
        auxiliary_head=dict(type="WeatherHead", in_channels=64),
        test_cfg=dict(mode="whole"),
    )
    return config


def test_a_stock_model_trains_with_our_runner_and_predicts_the_weather(stock, tmp_path):
    stock.dump(str(tmp_path / "stock.py"))
    assert main(["train", str(tmp_path / "stock.py")]) == 0
    assert main(["test", str(tmp_path / "stock.py"), str(tmp_path / "epoch_1.pth")]) == 0
    assert json.loads((tmp_path / "scores.json").read_text())["all"]["n"] == 5
    assert load_model(tmp_path / "epoch_1.pth").model.infer(torch.zeros(1, 3, 64, 64))["weather"].shape == (1, 9)


@pytest.mark.parametrize("ours", [False, True])
def test_mmengines_own_runner_and_loops_serve_too(stock, short_run, tmp_path, ours):
    if ours:
        stock.model = load_config(short_run(tmp_path)[0]).model
    stock.train_cfg, stock.test_cfg = dict(by_epoch=True, max_epochs=1), dict(type="TestLoop")
    stock.default_hooks.checkpoint = dict(type="CheckpointHook")
    runner = Runner.from_cfg(stock)
    runner.train()
    assert runner.message_hub.get_scalar("train/aux.loss_weather").current() > 0
    assert 0 <= runner.test()["s"] <= 1


def test_a_stock_preprocessor_and_a_predict_of_ones_own_are_used_in_prediction(stock, files, tmp_path):
    @MODELS.register_module(force=True)
    class Inverted(EncoderDecoder):
        def predict(self, inputs, data_samples=None):
            samples = super().predict(inputs, data_samples)
            for sample in samples:
                sample.seg_logits.data = -sample.seg_logits.data
            return samples

    values = dict(
        mean=[120, 110, 100], std=[50, 60, 70], bgr_to_rgb=True, size=(96, 96), test_cfg=dict(size_divisor=32)
    )
    stock.model.update(auxiliary_head=None)
    stock.model.data_preprocessor = dict(type="SegDataPreProcessor", **values)
    stock.train_dataloader.dataset.indices = 16
    photo = resize_image(read_image(files[2]), (96, 96))
    for kind in ("EncoderDecoder", "Inverted"):
        stock.model.type, stock.work_dir = kind, str(tmp_path / kind)
        model = run.train(stock).model.eval()
        expected = saliency(
            inference_model(init_model(stock, f"{stock.work_dir}/epoch_1.pth", "cpu"), photo[..., ::-1].copy())
        )
        assert type(model).__name__ == kind
        predictor = Predictor(f"{stock.work_dir}/epoch_1.pth", precision="fp32", batch_size=2)
        np.testing.assert_allclose(predictor([photo[::-1], photo])[1].saliency, expected, atol=1e-4)


def test_a_checkpoint_of_mmengines_own_runner_can_be_fine_tuned(stock, tmp_path):
    stock.train_cfg, stock.default_hooks.checkpoint = dict(by_epoch=True, max_epochs=1), dict(type="CheckpointHook")
    stock.train_dataloader.num_workers = 0
    first = Runner.from_cfg(stock).train()
    stock.load_from, stock.work_dir, stock.optim_wrapper.optimizer.lr = (
        str(tmp_path / "epoch_1.pth"),
        str(tmp_path / "2"),
        0,
    )
    assert run.train(stock).model.decode_head.conv_seg.weight.equal(first.decode_head.conv_seg.weight)
