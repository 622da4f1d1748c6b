"""A drawn dataset, and a narrow WFANet trained on it for two short epochs."""

import copy
import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Tests start several processes on few cores.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Tests import ONNX Runtime themselves, as an oracle.

NARROW = "wfanet_narrow_1xb16-5e_demo-96x96"
SHORT = ["train_cfg.max_epochs=2", "train_dataloader.batch_size=4", "default_hooks.checkpoint.max_keep_ckpts=-1"]


@pytest.fixture(scope="session", autouse=True)
def quick_runners():
    """Formatting the config and asking the compilers for their versions take longer than these short runs do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmengine.runner.runner.collect_env", dict)
        for module in ("mmengine.config.config", "yapf.yapflib.yapf_api"):  # where upstream and the fork look
            patch.setattr(f"{module}.FormatCode", lambda text, **_: (text, False), raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMWXSOD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def narrow(drawn_wxsod, tmp_path):
    """The narrow model's config on the drawn dataset, with dotted `options`."""
    from mmwxsod.apis.config import load_config

    def config(name="run", **options):
        defaults = {"work_dir": str(tmp_path / name), "train_cfg.max_epochs": 2, "train_dataloader.batch_size": 4}
        defaults["experiment_name"] = uuid.uuid4().hex  # Runs that start in one second would share their logs.
        return load_config(NARROW, defaults | {"train_dataloader.num_workers": 0} | copy.deepcopy(options), drawn_wxsod)

    return config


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


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A checkpoint of the paper's design with random weights, whose outputs depend on the photo."""
    import numpy as np
    import torch

    from mmwxsod.apis.config import build_model, load_config
    from mmwxsod.checkpoint.description import describe
    from mmwxsod.checkpoint.formats import write_checkpoint
    from mmwxsod.synthesis.scenes import draw_scene

    config = load_config(NARROW, {"model.auxiliary_head.severity_weight": 1.0})
    torch.manual_seed(0)
    model, rng = build_model(config).train(), np.random.default_rng(0)
    scenes = torch.from_numpy(np.stack([draw_scene(96, 96, rng)[0] for _ in range(16)])).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        model.weather_head.classifier.weight.normal_(std=0.1)
        for layer in model.decode_head.modules():
            if getattr(layer, "out_channels", None) == 1:
                layer.weight *= 20  # or every probability would be near a half
        for _ in range(30):
            model.infer(model.data_preprocessor.normalize(scenes[:8]))
    path = tmp_path_factory.mktemp("model") / "tiny.pth"
    write_checkpoint(path, {"state_dict": model.state_dict(), "meta": {"mmwxsod": describe(config)}})
    return str(path)


@pytest.fixture
def build():
    """Build a registered model part from its config."""
    from mmengine.registry import DefaultScope
    from mmseg.registry import MODELS

    import mmwxsod.plugin  # noqa: F401

    with DefaultScope.overwrite_default_scope("mmseg"):
        yield MODELS.build


@pytest.fixture(scope="session")
def predictor(tiny):
    from mmwxsod import Predictor

    return Predictor(tiny, "cpu", "fp32")


@pytest.fixture(scope="session")
def photos():
    """Each of another size."""
    import numpy as np

    from mmwxsod.synthesis.scenes import draw_scene

    rng = np.random.default_rng(1)
    return [draw_scene(50 + 17 * index, 160 - 11 * index, rng)[0] for index in range(7)]
