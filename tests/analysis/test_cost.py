import csv
import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from mmwxsod.analysis import cost
from mmwxsod.apis.config import build_model, load_config
from mmwxsod.cli import main
from mmwxsod.models.layers.lora import LoRALinear
from mmwxsod.zoo import find_config


class Toy(nn.Module):
    """A 3x3 convolution to 8 channels and its norm, then attention over the pixels."""

    def __init__(self, attention):
        super().__init__()
        self.conv, self.norm, self.kind = nn.Conv2d(3, 8, 3, padding=1), nn.Sequential(nn.BatchNorm2d(8)), attention
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.data_preprocessor, self.probe_size = nn.Identity(), 32

    def infer(self, image):
        x = self.norm(self.conv(F.interpolate(image, (4, 5)))).flatten(2).transpose(1, 2).contiguous()
        if self.kind == "module":
            return {"seg": self.attention(x, x, x, need_weights=False)[0]}
        return {"seg": F.scaled_dot_product_attention(x[:, None], x[:, None, :7], x[:, None, :7])}


def test_the_papers_model_costs_what_the_paper_says():
    counted = cost.paper_cost(build_model(load_config("wfanet")), (384, 384))
    assert counted == pytest.approx({"params": 50.87, "macs": 112.63}, abs=0.01)


@pytest.mark.parametrize(
    ("attention", "products"), [("function", 2 * 20 * 7 * 8), ("module", 2 * 20 * 20 * 8 + 4 * 20 * 8 * 8)]
)
def test_only_the_executed_count_has_attention_and_only_the_papers_has_norms(attention, products):
    convolution = 20 * 8 * 27
    assert cost.executed_macs(Toy(attention), (32, 32)) * 1e9 == pytest.approx(convolution + products)
    assert cost.paper_cost(Toy(attention), (32, 32))["macs"] * 1e9 == pytest.approx(convolution + 4 * 20 * 8)


def test_an_adapted_layer_counts_as_a_linear_one():
    model = Toy("function")
    plain = cost.paper_cost(model, (32, 32))["macs"]
    model.norm.append(LoRALinear(nn.Linear(5, 6), rank=2))
    assert (cost.paper_cost(model, (32, 32))["macs"] - plain) * 1e9 == pytest.approx(8 * 4 * 5 * 6)


def test_a_distiller_costs_nothing(narrow):
    distiller = dict(type="Distiller", teacher="no-such-file", teacher_channels=8)
    assert cost.cost_of(load_config(narrow, {"model.distiller": distiller})) == cost.cost_of(load_config(narrow))


def test_fps_counts_images_on_the_default_back_end(narrow, monkeypatch):
    timed = []
    monkeypatch.setattr(cost, "alternate", lambda *calls, repeats: timed.extend(calls) or [0.5, 0.25])
    rates = cost.frame_rates(build_model(load_config(narrow)), (32, 32), torch.device("cpu"), torch.float32, 3)
    assert rates == {"fps": 6, "executed_fps": 12}
    maps = timed[-1]()["saliency"]
    assert isinstance(maps, np.ndarray) and maps.shape == (3, 32, 32)  # torch would give a tensor of logits.


def test_a_compared_method_has_the_papers_figures_beside_ours(narrow, tmp_path, capsys):
    (tmp_path / "minet_x.py").write_text(f"_base_ = {str(find_config(narrow))!r}")
    assert main(["cost", narrow, str(tmp_path / "minet_x.py"), "-o", str(tmp_path), "--no-fps"]) == 0
    assert "MINet: the paper swaps" in capsys.readouterr().out
    variant, minet = csv.DictReader((tmp_path / "cost.csv").read_text().splitlines())
    assert list(minet)[2:4] == ["params", "paper_params"]
    assert (minet["paper_params"], minet["paper_macs"], variant["paper_params"]) == ("0.36", "0.27", "")


def test_command(narrow, tmp_path, capsys):
    assert main(["cost", narrow, "-o", str(tmp_path), "--size", "64", "96", "--repeats", "1", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)[narrow]
    assert row["input"] == "64x96" and 0 < row["executed_macs"] < row["macs"] and row["executed_fps"] > 0
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".md", ".tex", ".png", ".pdf"}
    assert main(["cost", narrow, "-o", str(tmp_path), "--size", "64", "9000"]) == 1
    assert "not 64x9000" in capsys.readouterr().err
