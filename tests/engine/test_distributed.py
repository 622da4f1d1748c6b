"""Two processes on the CPU, through the launch scripts."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.cli import main
from mmwxsod.engine.distributed import synchronize_norms

TOOLS = Path(__file__).parents[2] / "tools"


def start(script, *arguments, **environment):
    environment = {**os.environ, "PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": "", **environment}
    return subprocess.Popen(["bash", TOOLS / script, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def two_ranks(short_run, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp("ranks")
    assert start("dist_train.sh", *short_run(work_dir, 2)).wait(200) == 0
    return work_dir


def test_two_nodes_resume_two_ranks_exactly(short_run, two_ranks, tmp_path):
    shutil.copy(two_ranks / "epoch_1.pth", tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = dict(NNODES="2", MASTER_ADDR="127.0.0.1", PORT=str(probe.getsockname()[1]))
    arguments = short_run(tmp_path, 1, "--resume")
    nodes = [start("dist_train.sh", *arguments, NODE_RANK=rank, OMP_NUM_THREADS="1", **meeting) for rank in "01"]
    assert [node.wait(200) for node in nodes] == [0, 0]
    states = (torch.load(folder / "epoch_2.pth", weights_only=True)["state_dict"] for folder in (tmp_path, two_ranks))
    torch.testing.assert_close(*states, atol=0, rtol=0)


def test_slurm_scores_on_two_ranks_as_on_one(short_run, two_ranks, tmp_path):
    """Five test images, so the sampler pads. Slurm's two commands are stand-ins."""
    fakes = {"srun": 'while [ "$1" != bash ]; do shift; done; exec "$@"', "scontrol": "echo 127.0.0.1"}
    for name, body in fakes.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = dict(SLURM_NNODES="1", SLURM_NODEID="0", SLURM_JOB_NODELIST="here", PATH=f"{tmp_path}:{os.environ['PATH']}")
    one, two = (short_run(tmp_path / name, two_ranks / "epoch_2.pth", "--fp32") for name in ("one", "two"))
    assert start("slurm_test.sh", "partition", "job", *two, GPUS="2", **slurm).wait(200) == 0
    assert main(["test", *one]) == 0
    first, second = (json.loads((tmp_path / name / "scores.json").read_text())["all"] for name in ("one", "two"))
    assert first["n"] == 5 and second == pytest.approx(first, abs=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks through /proc")
def test_losing_a_rank_ends_the_job(short_run, tmp_path):
    job = start("dist_train.sh", *short_run(tmp_path, 2, options=["train_cfg.max_epochs=1000"]))
    try:
        while job.poll() is None and not (tmp_path / "epoch_1.pth").exists():
            time.sleep(0.05)
        ranks = [
            pid for task in Path(f"/proc/{job.pid}/task").iterdir() for pid in (task / "children").read_text().split()
        ]
        os.kill(int(ranks[-1]), signal.SIGKILL)
        assert job.wait(60) != 0
    finally:
        job.terminate()


TWO_RANKS = """
import sys, torch
from mmwxsod.apis import run
from mmwxsod.apis.config import load_config
from mmwxsod.cli._runs import leave_group
from mmwxsod.engine.distributed import synchronize_norms
from mmwxsod.models.layers.cnr import LevelBatchNorm

# Frozen parts under DDP, on the graphed step and on train_step, which must leave the ranks alike and agree.
states = []
for fp32 in (False, True):
    options = {"fp32": fp32, "work_dir": f"{sys.argv[2]}/{fp32}"}
    options["custom_hooks"] = [dict(type="TrainOnlyHook", parts=["neck"])]
    options |= {"train_cfg.max_epochs": 1, "train_dataloader.batch_size": 4, "optim_wrapper.optimizer.type": "SGD"}
    model = run.train(load_config("wfanet_narrow_1xb16-5e_demo-96x96", options, sys.argv[1])).model
    assert isinstance(model, torch.nn.parallel.DistributedDataParallel)
    states.append(torch.cat([weight.flatten() for weight in model.module.neck.parameters()]).detach())
    both = [torch.empty_like(states[-1]) for _ in range(2)]
    torch.distributed.all_gather(both, states[-1])
    assert both[0].equal(both[1])
torch.testing.assert_close(*states, atol=1e-3, rtol=0)

# A synchronised LevelBatchNorm on half of a batch is BatchNorm on all of it.
torch.manual_seed(0)
whole, weights = torch.randn(4, 3, 5, 5, requires_grad=True), torch.randn(4, 3, 5, 5)
half = whole.detach()[(rank := torch.distributed.get_rank()) :: 2].requires_grad_()
ours, theirs = synchronize_norms(LevelBatchNorm(3, 2)), torch.nn.BatchNorm2d(3)
outputs = ours(half, 1), theirs(whole)
((outputs[0] * weights[rank::2]).sum() + (outputs[1] * weights).sum()).backward()
torch.testing.assert_close((outputs[0], half.grad), (outputs[1][rank::2], whole.grad[rank::2]))
torch.testing.assert_close((ours.running_mean[1], ours.running_var[1]), (theirs.running_mean, theirs.running_var))
del model
leave_group()
"""


def test_frozen_parts_and_synchronised_norms_on_two_ranks(drawn_wxsod, tmp_path):
    (tmp_path / "ranks.py").write_text(TWO_RANKS)
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = [sys.executable, "-m", *torchrun, "--local-addr=127.0.0.1", tmp_path / "ranks.py", drawn_wxsod, tmp_path]
    result = subprocess.run(command, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("name", ["wfanet_narrow_1xb16-5e_demo-96x96", "lite"])
@torch.no_grad()
def test_sync_bn_reaches_every_norm_and_changes_no_output(name):
    model, x = build_model(load_config(name)).eval(), torch.randn(1, 3, 64, 64)
    expected, model = model.infer(x), synchronize_norms(model).eval()
    norms = [module for module in model.modules() if hasattr(module, "running_mean")]
    assert norms and all(isinstance(norm, torch.nn.SyncBatchNorm) or norm.synchronized for norm in norms)
    torch.testing.assert_close(model.infer(x), expected)
