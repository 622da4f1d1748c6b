"""A drawn dataset, and a narrow WFANet trained on it for two short epochs."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Tests start several processes on few cores.

NARROW = "wfanet_narrow_1xb16-5e_demo-96x96"
SHORT = ["train_cfg.max_epochs=2", "train_dataloader.batch_size=4", "default_hooks.checkpoint.max_keep_ckpts=-1"]


@pytest.fixture(scope="session")
def shared():
    """Reference files that are not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def drawn_wxsod(tmp_path_factory):
    from mmwxsod.synthesis.builder import build_dataset
    from mmwxsod.synthesis.scenes import draw_scenes

    root = tmp_path_factory.mktemp("drawn")
    draw_scenes(root / "images", root / "masks", 16, size=(60, 80))
    build_dataset(root / "images", root / "masks", root / "data")
    return root / "data"


@pytest.fixture(scope="session")
def short_run(drawn_wxsod):
    """The arguments of `mmwxsod train` or `test` for a short run of the narrow model."""

    def arguments(work_dir, *extra, options=()):
        paths = ["--data-root", drawn_wxsod, "--work-dir", work_dir]
        return list(map(str, [NARROW, *extra, *paths, "--cfg-options", *SHORT, *options]))

    return arguments


@pytest.fixture(scope="session")
def trained_run(short_run, tmp_path_factory):
    from mmwxsod.cli import main

    work_dir = tmp_path_factory.mktemp("trained")
    assert main(["train", *short_run(work_dir)]) == 0
    return work_dir


@pytest.fixture
def build():
    """Build a registered model part from its config."""
    from mmengine.registry import DefaultScope
    from mmseg.registry import MODELS

    import mmwxsod.plugin  # noqa: F401

    with DefaultScope.overwrite_default_scope("mmseg"):
        yield MODELS.build
