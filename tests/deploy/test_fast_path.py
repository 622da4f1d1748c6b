import pytest
import torch
from torch import nn

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.deploy.accelerate import compiled_once
from mmwxsod.deploy.fold import fold
from mmwxsod.deploy.graphs import Graphed

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class SharedOutput(nn.Module):
    """A convolution whose output also goes around its BatchNorm, so that folding would change it."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)
        self.norm.running_mean += 1

    def forward(self, x):
        x = self.conv(x)
        return self.norm(x) + x


@torch.no_grad()
def test_folding_leaves_a_convolution_that_has_another_reader():
    model, x = build_model(load_config("wfanet_narrow_1xb16-5e_demo-96x96")), torch.randn(1, 3, 64, 64)
    model.backbone = nn.Sequential(SharedOutput(), model.backbone)
    expected = model.eval().backbone(x)
    torch.testing.assert_close(fold(model).backbone(x), expected)


def test_a_failed_compile_warns_and_runs(monkeypatch):
    def fail(*_):
        raise torch._dynamo.exc.TorchDynamoException("no compiler")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    double = compiled_once(lambda x: {"y": 2 * x})
    with pytest.warns(UserWarning, match="no compiler"):
        assert double(torch.ones(1))["y"] == 2
    assert double(torch.ones(1))["y"] == 2


@needs_cuda
@pytest.mark.parametrize("waits", [False, True])
def test_each_graphed_call_takes_effect_once(waits):
    total = torch.zeros(1, device="cuda")
    graphed = Graphed(lambda x: {"total": total.add_(x.item() if waits else x).clone()})
    assert [graphed(torch.full_like(total, n))["total"].item() for n in range(1, 6)] == [1, 3, 6, 10, 15]
    assert len(graphed.recordings) == (not waits)
