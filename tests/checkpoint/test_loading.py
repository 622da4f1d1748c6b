import json
import os

import pytest
import torch
from safetensors.torch import save_file

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.checkpoint.formats import read_checkpoint, write_checkpoint
from mmwxsod.checkpoint.loading import frozen_pretrained_names, load_model, load_weights
from mmwxsod.cli import main
from mmwxsod.errors import MMWXSODError


@pytest.fixture
def checkpoint(trained_run):
    return read_checkpoint(trained_run / "epoch_2.pth")


def test_the_compact_form_predicts_as_its_checkpoint(trained_run, tmp_path):
    assert main(["publish", str(trained_run / "epoch_2.pth"), str(tmp_path / "m.safetensors")]) == 0
    full, compact = load_model(trained_run / "epoch_2.pth"), load_model(tmp_path / "m.safetensors")
    x = torch.randn(1, 3, 96, 96)
    torch.testing.assert_close(compact.model.infer(x), full.model.infer(x), atol=0.02, rtol=0.02)
    assert compact.description["input_size"] == [96, 96]


@pytest.mark.parametrize("pretrained", [True, False])
def test_only_frozen_weights_that_are_published_elsewhere_are_left_out(pretrained):
    names = frozen_pretrained_names(build_model(load_config("small", {"model.backbone.pretrained": pretrained})))
    assert ("backbone.model.blocks.0.attn.qkv.weight" in names) == pretrained
    assert not any("lora" in name or "stem" in name for name in names)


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
