import pytest
import torch

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.checkpoint.description import describe
from mmwxsod.checkpoint.formats import write_checkpoint
from mmwxsod.images import read_image, read_mask, write_image
from mmwxsod.synthesis.scenes import draw_scenes
from mmwxsod.synthesis.weather import weather_photo


@pytest.fixture(scope="session")
def narrow():
    return "wfanet_narrow_1xb16-5e_demo-96x96"


@pytest.fixture(scope="session")
def tiny_models(narrow, tmp_path_factory):
    """Checkpoints with random weights: the paper's design, the light one, and one with no weather branch."""
    light = {
        "model.weather_branch": dict(_delete_=True, type="PooledBranch", channels=16),
        "model.decode_head": dict(_delete_=True, type="ModulatedHead", channels=(8, 8, 8, 8)),
        "model.auxiliary_head.severity_weight": 1.0,
    }
    variants = {"paper": {}, "light": light, "plain": {"model.weather_branch": None, "model.auxiliary_head": None}}
    folder, paths = tmp_path_factory.mktemp("models"), {}
    for name, options in variants.items():
        config = load_config(narrow, options)
        torch.manual_seed(0)
        model = build_model(config)
        with torch.no_grad():  # Fit BatchNorm's statistics, so that the outputs depend on the image.
            for module in model.modules():
                module.momentum = 1.0
            model.infer(torch.randn(8, 3, 1, 1) + 0.3 * torch.randn(8, 3, 96, 96))
        paths[name] = str(folder / f"{name}.pth")
        write_checkpoint(paths[name], {"state_dict": model.state_dict(), "meta": {"mmwxsod": describe(config)}})
    return paths


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Four clean scenes in clean/{images,masks}, and each in three weathers in every split of wxsod/."""
    root = tmp_path_factory.mktemp("scenes")
    draw_scenes(root / "clean/images", root / "clean/masks", count=4, size=(48, 64))
    for severity, split in zip((0.6, 0.8, 1.0), ("train_sys", "test_sys", "test_real"), strict=True):
        for path in (root / "clean/images").iterdir():
            for weather in ("clean", "fog", "dark"):
                name = f"{path.stem}_{weather}.png"
                write_image(root / "wxsod" / split / "input" / name, weather_photo(read_image(path), weather, severity))
                write_image(root / "wxsod" / split / "gt" / name, read_mask(root / "clean/masks" / path.name))
    return root
