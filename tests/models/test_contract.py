"""What every model must do."""

import copy

import pytest
import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.deploy.fold import fold
from mmwxsod.speed.long_form import long_form

SUFFIX = "_1xb6-50e_wxsod-384x384"
VARIANTS = ["wfanet_pvtv2-b2-r18-as-written", "wfanet_pvtv2-b2-no-weather", "wfanet_pvtv2-b2-mobilenetv3"]
NAMES = ["wfanet", "lite", "small", *(name + SUFFIX for name in [*VARIANTS, "segformer_mit-b2", "upernet_r50"])]


@pytest.fixture(scope="module", params=NAMES)
def model(request):
    torch.manual_seed(0)
    model = build_model(load_config(request.param))
    with torch.no_grad():  # Running statistics that differ from the initial ones, and between levels
        model.infer(torch.randn(4, 3, 64, 64))
    return model.eval()


def test_every_weight_learns(model):
    """DDP fails on a parameter that gets no gradient."""
    samples = [SegDataSample(metainfo={"weather": 1}, gt_sem_seg=PixelData(data=torch.ones(1, 64, 64).long()))] * 2
    model = copy.deepcopy(model).train()
    total, _ = model.parse_losses(model.loss(torch.randn(2, 3, 64, 64), samples))
    total.backward()
    assert [name for name, p in model.named_parameters() if p.requires_grad and p.grad is None] == []


@torch.no_grad()
def test_the_folded_and_long_forms_agree_at_any_size(model):
    folded, long = fold(copy.deepcopy(model)), long_form(model)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    for size in ((64, 64), (75, 50)):
        x = torch.randn(2, 3, *size)
        outputs = model.infer(x)
        assert outputs["seg"].shape == (2, 2, *size)
        torch.testing.assert_close(folded.infer(x), outputs, atol=1e-4, rtol=1e-3)
        torch.testing.assert_close(long.infer(x), outputs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["wfanet_narrow_1xb16-5e_demo-96x96", "lite", "small"])
@torch.no_grad()
def test_inference_compiles_as_one_graph(name):
    model, x = fold(build_model(load_config(name))), torch.randn(1, 3, 64, 64)
    torch._dynamo.reset()
    compiled = torch.compile(model.infer, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(x), model.infer(x), atol=1e-4, rtol=1e-3)
