import json
import os
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import timm
import torch
from mmengine.logging import HistoryBuffer
from safetensors.torch import save_file

from mmwxsod import Predictor
from mmwxsod.apis import run
from mmwxsod.apis.config import build_model, load_config
from mmwxsod.checkpoint.description import describe
from mmwxsod.checkpoint.formats import read_checkpoint, write_checkpoint
from mmwxsod.checkpoint.loading import load_model, load_weights
from mmwxsod.checkpoint.publish import published_names
from mmwxsod.checkpoint.sources import locate
from mmwxsod.cli import main
from mmwxsod.errors import MMWXSODError


@pytest.fixture
def checkpoint(trained_run):
    return read_checkpoint(trained_run / "epoch_2.pth")


@pytest.fixture
def adapted(drawn_wxsod, tmp_path):
    """The narrow config with a frozen transformer, whose makers' weights are in a file."""
    sizes = dict(img_size=96, depth=1, embed_dim=24)
    save_file(
        timm.create_model("vit_tiny_patch16_224", num_classes=0, **sizes).state_dict(), tmp_path / "v.safetensors"
    )
    config = load_config("wfanet_narrow_1xb16-5e_demo-96x96", {"work_dir": str(tmp_path), "fp32": True}, drawn_wxsod)
    vit = dict(model_name="vit_tiny_patch16_224", pretrained=str(tmp_path / "v.safetensors"), **sizes)
    config.model.backbone = dict(type="AdaptedViT", input_size=96, out_indices=[0], **vit)
    return config


def test_the_compact_form_predicts_as_its_checkpoint(trained_run, tmp_path):
    assert main(["publish", str(trained_run / "epoch_2.pth"), str(tmp_path / "m.safetensors")]) == 0
    full, compact = load_model(trained_run / "epoch_2.pth"), load_model(tmp_path / "m.safetensors")
    x = torch.randn(1, 3, 96, 96)
    torch.testing.assert_close(compact.model.infer(x), full.model.infer(x), atol=0.02, rtol=0.02)
    assert compact.description["input_size"] == [96, 96]


def test_only_frozen_weights_that_are_published_elsewhere_are_left_out(adapted):
    model = build_model(adapted)
    assert not {name for name in published_names(model) if name.endswith("qkv.weight")}  # still random
    model.init_weights()
    model.backbone.model.blocks[0].attn.proj.weight.data += 0.01  # as if a hook had unfrozen it
    names = published_names(model)
    assert "backbone.model.blocks.0.attn.qkv.weight" in names
    assert not any("lora" in name or "stem" in name or name.endswith("0.attn.proj.weight") for name in names)
    model.backbone.pretrained = False
    assert published_names(model) == set()


def test_ema_tests_the_backbone_that_a_compact_file_leaves_out(adapted, tmp_path):
    model = build_model(adapted)
    model.init_weights()
    write_checkpoint(tmp_path / "m.pth", {"state_dict": model.state_dict(), "meta": {"mmwxsod": describe(adapted)}})
    assert main(["publish", str(tmp_path / "m.pth"), str(tmp_path / "m.safetensors")]) == 0
    plain = run.test(adapted, tmp_path / "m.safetensors")
    adapted.custom_hooks = [dict(type="EMAHook")]
    assert run.test(adapted, tmp_path / "m.safetensors") == plain


@pytest.mark.parametrize("zipped", [True, False])
def test_weights_load_from_among_objects_that_are_not_run(tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    state = torch.nn.BatchNorm1d(3).state_dict()
    others = {"log": HistoryBuffer([1.0], [1]), "meta": {"best": np.float64(1), "hook": MakesFolder()}}
    torch.save({"state_dict": state, **others}, tmp_path / "m.pth", _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(read_checkpoint(tmp_path / "m.pth")["state_dict"], state)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["tar", "script"])
def test_the_archives_that_bypass_weights_only_never_reach_torch(tmp_path, monkeypatch, kind):
    if kind == "tar":
        with tarfile.open(tmp_path / "m.pth", "w") as archive:
            archive.addfile(tarfile.TarInfo("storages"))
    else:
        with zipfile.ZipFile(tmp_path / "m.pth", "w") as archive:
            archive.writestr("m/constants.pkl", "")
    monkeypatch.delattr(torch, "load")
    with pytest.raises(MMWXSODError, match="tar or TorchScript"):
        read_checkpoint(tmp_path / "m.pth")


def test_a_url_is_fetched_once_and_a_broken_copy_is_not_kept(trained_run, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=trained_run)) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            path = locate(f"{url}/epoch_2.pth")
            for name, message in (("none.pth", "Cannot download"), ("last_checkpoint", "last_checkpoint")):
                with pytest.raises(MMWXSODError, match=message):
                    locate(f"{url}/{name}")
        finally:
            server.shutdown()
    assert locate(f"{url}/epoch_2.pth").read_bytes() == (trained_run / "epoch_2.pth").read_bytes()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("step", "size", "bounds"),
    [
        (dict(scale=(2048, 512), keep_ratio=True), None, [2048, 512]),
        (dict(scale=512), [512, 512], None),
        (dict(scale=(320, 240)), [240, 320], None),
        (dict(scale_factor=0.5), None, None),
    ],
)
def test_a_stock_resize_is_described(step, size, bounds):
    description = describe({"model": {}, "test_dataloader": {"dataset": {"pipeline": [dict(type="Resize", **step)]}}})
    assert (description["input_size"], description["input_bounds"]) == (size, bounds)


def test_a_photo_keeps_its_shape_if_the_test_pipeline_kept_it(checkpoint, tmp_path):
    checkpoint["meta"]["mmwxsod"].update(input_size=None, input_bounds=[512, 128])
    write_checkpoint(tmp_path / "m.pth", checkpoint)
    assert Predictor(tmp_path / "m.pth")(np.zeros((200, 300, 3), np.uint8)).network_saliency.shape == (128, 192)


def test_version_1_keeps_its_reading_of_a_large_mean_and_of_g(tmp_path):
    config = load_config("wfanet_narrow_1xb16-5e_demo-96x96")
    config.model.data_preprocessor.update(mean=[124, 116, 104], std=[58, 57, 57])
    config.model.decode_head = dict(type="FCNHead", in_channels=32, channels=4, num_classes=2, takes_weather=True)
    state, description = build_model(config).state_dict(), describe(config) | {"format_version": 1}
    del description["input_bounds"], description["model"]["decode_head"]["takes_weather"]
    write_checkpoint(tmp_path / "m.pth", {"state_dict": state, "meta": {"mmwxsod": description}})
    model = load_model(tmp_path / "m.pth").model
    assert model.data_preprocessor.mean.flatten().tolist() == [124, 116, 104]
    assert model.infer(torch.zeros(1, 3, 64, 64))["seg"].shape == (1, 2, 64, 64)  # G has 32 channels, and F4 16.


def test_a_pickled_object_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesFolder()}, tmp_path / "m.pth")
    with pytest.raises(MMWXSODError, match=r"m\.pth.*could run code"):
        load_model(tmp_path / "m.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["os.mkdir", "mmseg.apis.init_model", "mmseg.__path__", "eval"])
def test_a_description_may_name_registered_classes_only(checkpoint, tmp_path, kind):
    description = checkpoint["meta"]["mmwxsod"]
    description["model"]["backbone"] = {"type": kind, "path": str(tmp_path / "ran")}
    save_file({}, tmp_path / "m.safetensors", {"mmwxsod": json.dumps(description)})
    with pytest.raises(MMWXSODError, match="not a registered model class"):
        load_model(tmp_path / "m.safetensors")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
@pytest.mark.parametrize("length", [0, 5000])
def test_a_damaged_file_is_named(trained_run, tmp_path, suffix, length):
    (tmp_path / f"m{suffix}").write_bytes((trained_run / "epoch_2.pth").read_bytes()[:length])
    with pytest.raises(MMWXSODError, match=f"m{suffix} is damaged"):
        load_model(tmp_path / f"m{suffix}")


def test_a_newer_format_is_refused(checkpoint, tmp_path):
    checkpoint["meta"]["mmwxsod"]["format_version"] += 1
    write_checkpoint(tmp_path / "m.pth", checkpoint)
    with pytest.raises(MMWXSODError, match="newer mmwxsod"):
        load_model(tmp_path / "m.pth")


def test_weights_that_are_not_finite_are_not_written(checkpoint, tmp_path):
    checkpoint["state_dict"]["neck.outputs.0.conv.bias"][0] = torch.nan
    with pytest.raises(MMWXSODError, match=r"neck\.outputs\.0\.conv\.bias is not finite"):
        write_checkpoint(tmp_path / "m.pth", checkpoint)
    assert list(tmp_path.iterdir()) == []


def test_a_checkpoint_of_small_at_364_fits_its_config_at_378():
    old, new = build_model(load_config("small", {"model.backbone.img_size": 364})), build_model(load_config("small"))
    with torch.no_grad():  # Each position holds how far down the picture it is.
        old.backbone.model.pos_embed[0, 1:] = ((torch.arange(26) + 0.5) / 26).repeat_interleave(26)[:, None]
    load_weights(new, {"state_dict": old.state_dict(), "meta": {}}, "old.pth")
    table = new.backbone.model.pos_embed[0]
    assert table[0].equal(old.backbone.model.pos_embed[0, 0])
    torch.testing.assert_close(table[1::27, 0], (torch.arange(27) + 0.5) / 27, atol=0.005, rtol=0)
    assert new.decode_head.fine.weight.equal(old.decode_head.fine.weight)
