"""The speed of the weather, beside imgaug's where that is installed, and the builder's memory."""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from mmwxsod.errors import MMWXSODError
from mmwxsod.runtime.threads import one_thread
from mmwxsod.speed.timing import Row, alternate, process_peak_mib
from mmwxsod.synthesis.builder import build_dataset
from mmwxsod.synthesis.imgaug_recipe import imgaug_effect
from mmwxsod.synthesis.scenes import draw_scene, draw_scenes
from mmwxsod.synthesis.weather import apply_weather, weather_photo
from mmwxsod.taxonomy import WEATHERS

SIDE = 384


def run(quick: bool) -> Iterator[Row]:
    for effect in ("rain", "snow", "fog", "dark", "light"):
        yield _one_core(effect, repeats=3 if quick else 15)
    if torch.cuda.is_available():
        for batch in (32, 128):
            yield _mixed_batch(batch, repeats=3 if quick else 10)
    for scenes in (30, 300) if quick else (1_000, 10_000):
        # A process of its own, so that the peak is the builder's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(_builder, scenes).result()


def _one_core(effect: str, repeats: int, count: int = 8) -> Row:
    """uint8 in and out for both. Each timing is of several images, because imgaug's work varies from call to call."""
    photo, _ = draw_scene(SIDE, SIDE, np.random.default_rng(0))
    functions = [lambda: [weather_photo(photo, effect, seed / count, seed) for seed in range(count)]]
    with suppress(MMWXSODError):
        augment = imgaug_effect(effect, seed=0)
        functions.append(lambda: [augment(image=photo) for _ in range(count)])
    with one_thread():
        ours, *theirs = (count / seconds for seconds in alternate(*functions, repeats=repeats))
    return Row(f"Weather: {effect}, {SIDE}x{SIDE}, one core", "images/s", ours, next(iter(theirs), None), "imgaug")


def _mixed_batch(batch: int, repeats: int, calls: int = 20) -> Row:
    images, severity = torch.rand(batch, 3, SIDE, SIDE, device="cuda"), torch.rand(batch, device="cuda")
    labels, generator = [index % len(WEATHERS) for index in range(batch)], torch.Generator("cuda")

    def weather() -> None:
        for _ in range(calls):
            apply_weather(images, labels, severity, generator)
        torch.cuda.synchronize()

    weather()
    torch.cuda.reset_peak_memory_stats()
    (seconds,) = alternate(weather, repeats=repeats)
    task = f"Weather: nine classes, {SIDE}x{SIDE}, batch {batch}, CUDA"
    return Row(task, "images/s", batch * calls / seconds, None, "", torch.cuda.max_memory_allocated() / 2**20)


def _builder(scenes: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        images, masks, out = (Path(folder, name) for name in ("images", "masks", "out"))
        draw_scenes(images, masks, scenes, size=64)
        start = time.perf_counter()
        with one_thread():
            build_dataset(images, masks, out)
        seconds = time.perf_counter() - start
    return Row(f"Builder: {scenes:,} scenes of 64x64", "scenes/s", scenes / seconds, None, "", process_peak_mib())
