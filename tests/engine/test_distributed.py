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

from mmwxsod.cli import main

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
