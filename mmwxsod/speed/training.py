"""The paper's config through the runner, on JPEG files of WXSOD's mean size, beside the authors' bare step."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.apis.run import build_runner
from mmwxsod.images import encode_image
from mmwxsod.runtime.precision import default_device
from mmwxsod.speed.inference import BASELINE
from mmwxsod.speed.long_form import long_form
from mmwxsod.speed.timing import Row, alternate, now, peak_mib
from mmwxsod.synthesis.scenes import draw_scene
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.files import write_bytes


class Stopwatch(Hook):
    """The rate of a loop in batches a second, after the first `warm_up`."""

    def __init__(self, warm_up: int) -> None:
        self.warm_up, self.start, self.rate = warm_up, 0.0, 0.0

    def _after_iter(self, runner: Any, batch_idx: int, mode: str = "train", **_: Any) -> None:
        last = len(getattr(runner, f"{mode}_dataloader")) - 1
        if batch_idx == self.warm_up - 1:
            self.start = now()
        elif batch_idx == last:
            self.rate = (last + 1 - self.warm_up) / (now() - self.start)


def run(quick: bool) -> Iterator[Row]:
    device = default_device()
    on_gpu = device.type == "cuda"
    warm_up, steps = (10, 30 if quick else 200) if on_gpu else (1, 1 if quick else 2)
    with tempfile.TemporaryDirectory() as folder:
        config = load_config("wfanet", data_root=folder, options={"work_dir": folder, "log_level": "ERROR"})
        config.model.backbone.pretrained = config.model.weather_branch.backbone.pretrained = False
        config.default_hooks.checkpoint = None
        config.train_cfg.update(max_epochs=1, compile=on_gpu and not quick)  # The full 50 epochs would compile.
        batch = config.train_dataloader.batch_size
        if not on_gpu:
            config.test_dataloader.batch_size = 2
        test_batch = config.test_dataloader.batch_size
        _write_split(Path(folder, "train_sys"), batch * (warm_up + steps))
        _write_split(Path(folder, "test_sys"), test_batch * (warm_up + steps))

        runner, stopwatch = build_runner(config), Stopwatch(warm_up)
        runner.register_hook(stopwatch, "LOWEST")
        our_peak = peak_mib(runner.train)
        epoch_rate = batch * stopwatch.rate
        loader = runner.train_dataloader  # Iterating it would start its workers again.
        data = loader.collate_fn([loader.dataset[index] for index in range(batch)])
        baseline = long_form(build_model(config)).to(device).train()
        theirs = _authors_step(baseline, data)
        their_peak = peak_mib(theirs)
        calls = 10 if on_gpu else 1
        ours, their_step = alternate(
            lambda: [runner.train_loop.step(data) for _ in range(calls)],
            theirs,
            repeats=1 if quick else 5 if on_gpu else 2,
        )
        yield Row(f"Training step, batch {batch}: the baseline", "images/s", batch / their_step, None, "", their_peak)
        yield Row(
            f"Training step, batch {batch}", "images/s", batch * calls / ours, batch / their_step, BASELINE, our_peak
        )
        yield Row("Training through the runner, with loading", "images/s", epoch_rate, batch / their_step, BASELINE)

        runner.test()
        one_image = partial(torch.no_grad()(baseline.eval().infer), torch.randn(1, 3, 384, 384, device=device))
        one_image()
        (their_image,) = alternate(one_image, repeats=1 if quick else 3)  # The authors test one image at a time.
        task = "Testing through the runner, with loading and scoring"
        yield Row(task, "images/s", test_batch * stopwatch.rate, 1 / their_image, BASELINE)


def _authors_step(model: Any, data: dict[str, Any]) -> Callable[[], object]:
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    data = model.data_preprocessor(data, training=True)
    inputs = data["inputs"].contiguous()

    def step() -> float:
        optimizer.zero_grad()
        loss = model.parse_losses(model.loss(inputs, data["data_samples"]))[0]
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def _write_split(folder: Path, count: int) -> None:
    scenes = [draw_scene(453, 580, np.random.default_rng(seed)) for seed in range(min(count, 32))]
    files = [[encode_image(array, ".jpg") for array in scene] for scene in scenes]
    for index in range(count):
        for kind, data in zip(("input", "gt"), files[index % len(files)], strict=True):
            write_bytes(folder / kind / f"{index:05}_{WEATHERS[index % len(WEATHERS)]}.jpg", data)
