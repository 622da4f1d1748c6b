"""Parity with the authors' code, whose outputs for a seeded checkpoint are on record."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from mmwxsod import Predictor
from mmwxsod.apis.config import build_model, load_config
from mmwxsod.checkpoint.formats import read_checkpoint
from mmwxsod.checkpoint.loading import load_model, load_weights
from mmwxsod.cli import main
from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.images import read_image


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parity")
    subprocess.run([sys.executable, shared / "parity/make_checkpoint.py", folder / "theirs.pth"], check=True)
    assert main(["import-checkpoint", str(folder / "theirs.pth"), str(folder / "ours.pth")]) == 0
    return folder


@torch.no_grad()
def test_outputs_and_losses_match(shared, folder):
    expected, model = np.load(shared / "parity/expected.npz"), load_model(folder / "ours.pth").model
    pixels = torch.from_numpy(read_image(shared / "parity/input.png"))[None]
    inputs = model.data_preprocessor({"inputs": pixels.permute(0, 3, 1, 2).flip(1)})["inputs"]
    masks = torch.zeros(1, 384, 384)
    masks[:, 100:300, 80:250] = 1
    logits = model.infer(inputs)
    ours = {"saliency": logits["seg"][0, 1].sigmoid(), "weather_logits": logits["weather"][0]}
    ours |= model.decode_head.map_losses(logits["seg"][:, 1:], masks)
    for name in expected:
        np.testing.assert_allclose(ours[name], expected[name], atol=2e-5, rtol=0, err_msg=name)
    predictor = Predictor(folder / "ours.pth", "cpu", "fp32")
    assert predictor.backend.name == "OpenVINO, f32"
    for saliency in SaliencyNetwork(model)(pixels)["saliency"][0], predictor(pixels[0].numpy()).saliency:
        np.testing.assert_allclose(saliency, expected["saliency"], atol=2e-5, rtol=0)


def test_it_fits_the_release_config_too(folder):
    model = build_model(load_config("wfanet_pvtv2-b2-r18_1xb6-52e-release_wxsod-384x384"))
    load_weights(model, read_checkpoint(folder / "ours.pth"), "ours.pth")
    theirs = read_checkpoint(folder / "theirs.pth")["state_dict"]
    assert model.decode_head.msfm.output.norm.running_var[0].equal(theirs["decoder1.final_conv.1.running_var"])


def test_another_network_and_overwriting_are_refused(tmp_path, capsys):
    source = str(tmp_path / "other.pth")
    torch.save(torch.nn.Linear(1, 1).state_dict(), source)
    assert main(["import-checkpoint", source, str(tmp_path / "out.pth")]) == 1
    assert "do not fit" in capsys.readouterr().err and not (tmp_path / "out.pth").exists()
    assert main(["import-checkpoint", source, source]) == 1
    assert "never overwritten" in capsys.readouterr().err
