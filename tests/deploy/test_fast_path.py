import os
import platform
import subprocess
import sys

import pytest
import torch
from torch import nn

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.deploy.fold import fold
from mmwxsod.runtime.compiling import compiled_once
from mmwxsod.runtime.graphs import Graphed
from mmwxsod.runtime.transfer import to_host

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


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc")
@pytest.mark.parametrize("own", [{}, {"MALLOC_TRIM_THRESHOLD_": "0"}])
def test_freed_memory_is_reused_unless_the_user_has_tuned_malloc(own):
    program = """
import resource
from mmwxsod.cli._allocator import keep_freed_memory
keep_freed_memory()
for _ in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    len([b"x" * 2**24 for _ in range(16)])
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))}
    page_faults = int(subprocess.check_output([sys.executable, "-c", program], env=env | own))
    assert (page_faults < 50) == (not own)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_results_arrive_on_the_host(device):
    ones = torch.ones(1024, 1024, device=device)
    arrived = to_host({"product": ones @ ones, "label": torch.tensor(3)})()
    assert arrived["product"].is_cpu and (arrived["product"] == 1024).all() and arrived["label"] == 3


@pytest.mark.parametrize("at_once", [False, True])
def test_a_failed_compile_warns_and_runs(monkeypatch, at_once):
    def fail(*_, **__):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(torch, "compile", fail if at_once else lambda *_, **__: fail)
    double = compiled_once(lambda x: {"y": 2 * x})
    with pytest.warns(UserWarning, match="no compiler"):
        assert double(torch.ones(1))["y"] == 2
    assert double(torch.ones(1))["y"] == 2


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("waits", [False, True])
def test_each_graphed_call_takes_effect_once(waits):
    total = torch.zeros(1, device="cuda")
    graphed = Graphed(lambda x: {"total": total.add_(x.item() if waits else x).clone()})
    assert [graphed(torch.full_like(total, n))["total"].item() for n in range(1, 6)] == [1, 3, 6, 10, 15]
    assert len(graphed.recordings) == (not waits)
