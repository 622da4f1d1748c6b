"""Scoring MAE, S, F and E, beside PySODMetrics where it is installed."""

import runpy
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from mmwxsod.benchmark import score_arrays
from mmwxsod.images import to_levels, write_image
from mmwxsod.speed.timing import Row, alternate, run_python
from mmwxsod.taxonomy import WEATHERS

PEER = "PySODMetrics"
# As its README uses it. It is a script so that its process imports nothing of ours.
_PEER_SCRIPT = """
import os, sys, warnings
import cv2
from py_sod_metrics import MAE, Emeasure, Fmeasure, Smeasure

def score(pairs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Fmeasure announces its successor.
        metrics = MAE(), Smeasure(), Fmeasure(), Emeasure()
    for prediction, mask in pairs:
        for metric in metrics:
            metric.step(prediction, mask)
    return [metric.get_results() for metric in metrics]

if __name__ == "__main__":
    names = sorted(os.listdir(sys.argv[2]))
    print(score([cv2.imread(f"{folder}/{name}", cv2.IMREAD_GRAYSCALE) for folder in sys.argv[1:]] for name in names))
"""


def run(quick: bool) -> Iterator[Row]:
    repeats, files = (1, 40) if quick else (3, 2000)
    with tempfile.TemporaryDirectory() as temporary:
        script, maps, masks = (Path(temporary, name) for name in ("peer.py", "maps", "gt"))
        script.write_text(_PEER_SCRIPT)
        score_as_peer = runpy.run_path(str(script))["score"] if find_spec("py_sod_metrics") else None

        def rows(count: int, tasks: Mapping[str, Callable[[], object]], peer: Callable[[], object]) -> Iterator[Row]:
            seconds = alternate(*tasks.values(), *([peer] if score_as_peer else []), repeats=repeats)
            for task, ours in zip(tasks, seconds, strict=False):
                yield Row(task, "maps/s", count / ours, count / seconds[-1] if score_as_peer else None, PEER)

        for (height, width), count in (((321, 481), files // 10), ((1080, 1920), max(files // 200, 1))):
            pairs = [_pair(seed, height, width) for seed in range(count)]
            ours = partial(score_arrays, [pair[0] for pair in pairs], [pair[1] for pair in pairs])
            yield from rows(count, {f"Score arrays, {width}x{height}": ours}, partial(score_as_peer or list, pairs))

        for seed in range(files):
            for folder, image in zip((maps, masks), _pair(seed, 321, 481), strict=True):
                write_image(folder / f"{seed:04}_{WEATHERS[seed % len(WEATHERS)]}.png", image)
        command = partial(run_python, "-m", "mmwxsod", "score", maps, "--gt", masks)
        task = f"Score {files:,} PNG maps of 481x321, start-up included"
        tasks = {f"{task}: JSON": partial(command, "--json"), f"{task}: tables and intervals": command}
        yield from rows(files, tasks, partial(run_python, script, maps, masks))


def _pair(seed: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A map and a mask like a model's: a blob over a fifth of the image, with soft edges, mistakes and grain."""
    random = np.random.default_rng(seed)
    shape, mistakes, grain = (
        cv2.resize(random.standard_normal(cells, np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
        for cells in ((4, 5), (8, 10), (height // 4, width // 4))
    )
    shape -= np.quantile(shape[::8, ::8], 0.8)
    return to_levels(1 / (1 + np.exp(-6 * shape - 1.5 * mistakes - 0.3 * grain))), (shape > 0) * np.uint8(255)
