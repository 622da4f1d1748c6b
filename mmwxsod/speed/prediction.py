"""A folder of photos beside the bare network and a plain loop, and the commands' start-up."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from mmwxsod.apis.config import build_model, load_config
from mmwxsod.apis.prediction.job import Job
from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.checkpoint.description import describe
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.images import encode_image, read_image, resize_image, to_levels, write_image
from mmwxsod.runtime.precision import default_device
from mmwxsod.speed.long_form import long_form
from mmwxsod.speed.timing import Row, alternate, run_python
from mmwxsod.synthesis.scenes import draw_scene
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.overlap import ahead

SIZE = (453, 580)  # WXSOD's mean


def run(quick: bool) -> Iterator[Row]:
    on_gpu = default_device().type == "cuda"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        photos = _draw_photos(folder / "photos", (640 if quick else 1_600) if on_gpu else 8 if quick else 40)
        yield from _folder("small", "small", photos, folder, quick)
        torch.manual_seed(0)
        config, paper = load_config("wfanet"), folder / "wfanet.pth"
        torch.save({"state_dict": build_model(config).state_dict(), "meta": {"mmwxsod": describe(config)}}, paper)
        yield from _folder("wfanet", paper, photos if on_gpu else photos[: len(photos) // 4], folder, quick)

        model = "lite" if quick else "small"
        Predictor(model)  # On a CPU, the first use converts it.
        one = partial(run_python, "-m", "mmwxsod", "predict", photos[0], "-o", folder / "one", "--model", model)
        (seconds,) = alternate(one, repeats=1 if quick or on_gpu else 3)
        yield Row(f"One photo, command to file, {model} ({seconds:.2f} s)", "runs/s", 1 / seconds, None, "")
        (seconds,) = alternate(partial(run_python, "-m", "mmwxsod", "--help"), repeats=3)
        yield Row(f"--help ({seconds:.2f} s)", "runs/s", 1 / seconds, None, "")


def _folder(name: str, model: PathLike, photos: list[Path], folder: Path, quick: bool) -> Iterator[Row]:
    predictor = Predictor(model)
    assert predictor.input_size is not None
    size, batch, device = predictor.input_size, predictor.backend.batch_size, default_device()
    pixels = np.stack([resize_image(read_image(path), size) for path in photos[:batch]])
    plain_model, few = long_form(load_model(model).model).to(device), photos[: 20 if device.type == "cuda" else 2]

    def job(paths: list[Path]) -> None:
        Job(paths, tempfile.mkdtemp(dir=folder)).run(predictor)

    def bare(images: int) -> None:
        for outputs in ahead((predictor.backend.run(pixels) for _ in range(images // batch)), 1):
            dict(outputs)  # Reading them waits.

    @torch.no_grad()
    def plain(paths: list[Path]) -> None:
        for path in paths:
            photo = read_image(path)
            rgb = torch.from_numpy(resize_image(photo, size)).to(device).permute(2, 0, 1)[None].contiguous() / 255
            saliency = plain_model.infer(plain_model.data_preprocessor.normalize(rgb))["seg"].softmax(1)[0, 1]
            write_image(folder / "plain.png", to_levels(cv2.resize(saliency.cpu().numpy(), photo.shape[1::-1])))

    warm_up = 4 * batch if device.type == "cuda" else 1  # The third batch records the graph.
    job(photos[:warm_up])
    bare(warm_up)
    plain(few[:1])
    functions = partial(job, photos), partial(bare, len(photos)), partial(plain, few)
    ours, bare_seconds, plain_seconds = alternate(*functions, repeats=1 if quick else 2 if device.type == "cuda" else 3)
    task = f"Folder of {len(photos):,} {SIZE[1]}x{SIZE[0]} JPEGs, {name}"
    yield Row(task, "images/s", len(photos) / ours, len(photos) / bare_seconds, "the bare network")
    yield Row(
        f"{task}, beside a loop",
        "images/s",
        len(photos) / ours,
        len(few) / plain_seconds,
        "a plain loop, long form, fp32",
    )


def _draw_photos(folder: Path, count: int) -> list[Path]:
    rng = np.random.default_rng(0)
    files = [encode_image(draw_scene(*SIZE, rng)[0], ".jpg") for _ in range(8)]
    paths = [folder / f"{index:05}.jpg" for index in range(count)]
    folder.mkdir()
    for index, path in enumerate(paths):
        path.write_bytes(files[index % len(files)])
    return paths
