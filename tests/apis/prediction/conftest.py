import numpy as np
import pytest
import torch

from mmwxsod import Predictor
from mmwxsod.apis.config import build_model, load_config
from mmwxsod.checkpoints import describe, write_checkpoint
from mmwxsod.synthesis.scenes import draw_scene


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A checkpoint of the paper's design with random weights, whose outputs depend on the photo."""
    config = load_config("wfanet_narrow_1xb16-5e_demo-96x96", {"model.auxiliary_head.severity_weight": 1.0})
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


@pytest.fixture(scope="session")
def predictor(tiny):
    return Predictor(tiny, "cpu", "fp32")


@pytest.fixture(scope="session")
def photos():
    """Each of another size."""
    rng = np.random.default_rng(1)
    return [draw_scene(50 + 17 * index, 160 - 11 * index, rng)[0] for index in range(7)]
