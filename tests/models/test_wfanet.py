import numpy as np
import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch.nn import functional as F

from mmwxsod import Predictor
from mmwxsod.apis.config import build_model, load_config
from mmwxsod.checkpoint.description import describe
from mmwxsod.checkpoint.formats import write_checkpoint
from mmwxsod.errors import MMWXSODError
from mmwxsod.structures import saliency_collate
from mmwxsod.taxonomy import WEATHERS

NARROW = "wfanet_narrow_1xb16-5e_demo-96x96"
# Millions of parameters in Tables 7 to 10
PUBLISHED = {
    "pvtv2-b2-no-weather": 33.39,
    "pvtv2-b2-r18-no-weather-loss": 50.87,
    "pvtv2-b2-r18-no-cfm": 47.33,
    "pvtv2-b2-r50": 66.74,
    "pvtv2-b2-vgg16": 54.41,
    "pvtv2-b2-swin-b": 127.56,
    "pvtv2-b2-mobilenetv3": 39.61,
    "r50-r18": 50.25,
    "vgg16-r18": 41.28,
    "swin-b-r18": 112.93,
    **{f"pvtv2-b2-r18-wpm{n}": size for n, size in {1: 49.69, 2: 50.28, 4: 51.46, 5: 52.05}.items()},
    **{f"pvtv2-b2-r18-msfm{n}": size for n, size in {1: 47.33, 2: 49.10, 4: 52.64, 5: 54.41}.items()},
}


def size_of(name):
    return sum(parameter.numel() for parameter in build_model(load_config(name)).parameters())


def test_the_paper_config_has_the_released_size():
    assert size_of("wfanet") == 50_875_702


@pytest.mark.parametrize("name", PUBLISHED)
def test_ablations_have_the_published_sizes(name):
    tolerance = 0.5 if name == "vgg16-r18" else 0.1 if "swin" in name else 0.02
    assert size_of(f"wfanet_{name}_1xb6-50e_wxsod-384x384") / 1e6 == pytest.approx(PUBLISHED[name], abs=tolerance)


@torch.no_grad()
def test_probabilities_are_resized_to_the_original_size():
    model, x = build_model(load_config(NARROW)).eval(), torch.randn(1, 3, 32, 32)
    model.decode_head.predictor.conv.weight.normal_(std=300)  # Far from linear, where resizing logits would differ
    (sample,) = model.predict(x, [SegDataSample(metainfo={"ori_shape": (50, 70)})])
    expected = F.interpolate(model(x)[:, 1:].sigmoid(), (50, 70), mode="bilinear")[0, 0]
    torch.testing.assert_close(sample.seg_logits.data[1].sigmoid(), expected)
    assert not sample.seg_logits.data[0].any()
    assert sample.pred_weather_scores.sum().item() == pytest.approx(1)


def test_a_backbone_swap_restates_no_channels_and_nhwc_comes_out_nchw():
    swin = dict(_delete_=True, type="TimmBackbone", model_name="swin_tiny_patch4_window7_224", strict_img_size=False)
    model = build_model(load_config(NARROW, {"model.backbone": swin}))
    assert [x.shape[1:] for x in model.backbone(torch.zeros(1, 3, 64, 96))][::3] == [(96, 16, 24), (768, 2, 3)]


def test_pretrained_weights_load_from_a_folder_or_name_the_cure(build, tmp_path):
    import timm
    from safetensors.torch import save_file

    config = dict(type="TimmBackbone", model_name="resnet10t", pretrained=str(tmp_path))
    with pytest.raises(MMWXSODError, match=r"resnet10t\.safetensors.*MMWXSOD_BACKBONES"):
        build(config).init_weights()
    source = timm.create_model("resnet10t")
    save_file(source.state_dict(), tmp_path / "resnet10t.safetensors")
    backbone = build(config)
    backbone.init_weights()
    assert backbone.model.layer4[0].conv1.weight.equal(source.layer4[0].conv1.weight)


def batch_of(images, weathers):
    mask = PixelData(data=torch.zeros(1, *images.shape[2:]))
    samples = [SegDataSample(metainfo={"weather": weather}, gt_sem_seg=mask) for weather in weathers]
    return saliency_collate([dict(inputs=x, data_samples=y) for x, y in zip(images, samples, strict=True)])


@pytest.mark.parametrize("divide_by_max", [False, True])
def test_preprocessing(build, divide_by_max):
    bgr = torch.randint(100, (2, 3, 8, 8), dtype=torch.uint8)
    bgr[1] = 0
    inputs = build(dict(type="SaliencyDataPreProcessor", divide_by_max=divide_by_max))(batch_of(bgr, [0, 0]))["inputs"]
    torch.testing.assert_close(inputs[0, 0], (bgr[0, 2] / (bgr.max() if divide_by_max else 255) - 0.485) / 0.229)
    assert inputs.isfinite().all()


def test_fresh_weather_labels_the_batch_and_spares_images_that_have_weather(build):
    torch.manual_seed(0)
    preprocessor = build(dict(type="SaliencyDataPreProcessor", weather=dict(type="RandomWeather")))
    preprocessor.keeps_clean = True
    data = batch_of(torch.randint(60, 200, (120, 3, 32, 32), dtype=torch.uint8), [3] * 20 + [-1] * 100)
    plain, out = preprocessor(data)["inputs"], preprocessor(data, training=True)
    batch, changed = out["data_samples"], (out["inputs"] - plain).abs().amax((1, 2, 3)) > 1e-5
    weather, severity = build(dict(type="WeatherHead", in_channels=1)).targets(batch.metas)
    assert weather[:20].eq(3).all() and severity[:20].lt(0).all() and not changed[:20].any()
    assert set(weather[20:].tolist()) == set(range(len(WEATHERS)))
    assert not changed[20:][weather[20:] == 0].any() and changed[20:][weather[20:] > 0].float().mean() > 0.9
    assert batch.extras["clean_inputs"].equal(plain)


def test_mmsegs_usual_mean_gives_what_its_own_preprocessor_gives(build):
    values = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])
    data = {"inputs": list(torch.randint(256, (2, 3, 8, 8), dtype=torch.uint8))}
    stock = build(dict(type="SegDataPreProcessor", bgr_to_rgb=True, **values))
    torch.testing.assert_close(build(dict(type="SaliencyDataPreProcessor", **values))(data), stock(data))
    with pytest.raises(MMWXSODError, match="both for"):
        build(dict(type="SaliencyDataPreProcessor", mean=values["mean"]))


def loss_of(model, weathers=("fog", "sand")):
    data = model.data_preprocessor(batch_of(torch.randint(256, (2, 3, 64, 64)).byte(), weathers), training=True)
    return model.loss(data["inputs"], data["data_samples"].unbatch(torch.long))


@pytest.mark.parametrize("asks", [False, True])
def test_a_stock_head_reads_g_only_if_it_asks(asks):
    head = dict(_delete_=True, type="FCNHead", channels=4, num_classes=2, **({"takes_weather": True} if asks else {}))
    model = build_model(load_config(NARROW, {"model.decode_head": head}))
    loss_of(model)["decode.loss_ce"].backward()
    reached = [any(p.grad is not None for p in part.parameters()) for part in (model.backbone, model.weather_branch)]
    assert reached == [not asks, asks]


def test_losses_of_one_name_are_summed():
    one, two = ([dict(type="SaliencyBCELoss")] * count for count in (1, 2))
    z, masks = torch.randn(1, 1, 8, 8), torch.ones(1, 8, 8)
    one, two = (build_model(load_config(NARROW, {"model.decode_head.loss_decode": each})) for each in (one, two))
    assert two.decode_head.map_losses(z, masks)["loss_bce"] == 2 * one.decode_head.map_losses(z, masks)["loss_bce"]


@torch.no_grad()
def test_a_head_with_its_own_predict_and_sliding_windows_give_what_mmseg_gives(build):
    head = dict(type="DAHead", in_channels=64, channels=8, pam_channels=4, num_classes=2)
    for test_cfg in (dict(mode="whole"), dict(mode="slide", crop_size=(48, 48), stride=(32, 32))):
        parts = ConfigDict(backbone=dict(type="ResNet", depth=18, base_channels=8), decode_head=head, test_cfg=test_cfg)
        ours, stock = (build(ConfigDict(parts, type=kind)).eval() for kind in ("WFANet", "EncoderDecoder"))
        stock.load_state_dict(ours.state_dict())
        x = torch.randn(1, 3, 64, 80)
        torch.testing.assert_close(*(model.predict(x)[0].seg_logits.data.softmax(0) for model in (ours, stock)))


def test_the_weather_classes_are_the_configs(tmp_path):
    config = load_config(NARROW, {"model.auxiliary_head.classes": ["clean", "sand", "fog"]})
    model = build_model(config)
    metas = [{"weather": name} for name in ("sand", "rainafog", None, WEATHERS.index("fog"))]
    assert model.weather_head.targets(metas)[0].tolist() == [1, -1, -1, 2]
    assert loss_of(model)["aux.loss_weather"].item() == pytest.approx(np.log(3), abs=0.05)
    write_checkpoint(tmp_path / "m.pth", {"state_dict": model.state_dict(), "meta": {"mmwxsod": describe(config)}})
    assert list(Predictor(tmp_path / "m.pth")(np.zeros((9, 9, 3), np.uint8)).weather_scores) == ["clean", "sand", "fog"]
