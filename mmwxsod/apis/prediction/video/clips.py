"""From a video's frames to its result: predict, steady, draw and write."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.video.colors import in_signal
from mmwxsod.apis.prediction.video.footage import Display, Frame, Overview
from mmwxsod.apis.prediction.video.steady import Steadier
from mmwxsod.apis.prediction.video.writer import write_video
from mmwxsod.utils.workers import DEFAULT_WORKERS

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction, Predictor

PIXELS_BEING_DRAWN = 17_000_000  # eight frames of 1080p


def predict_frames(predictor: "Predictor", frames: Iterable[Frame]) -> Iterator[tuple[Frame, "Prediction"]]:
    """Each frame with its prediction. It reads a few batches ahead."""
    waiting: deque[Frame] = deque()

    def pictures() -> Iterator[np.ndarray]:
        for frame in frames:
            waiting.append(frame)
            yield _shrunk(frame.pixels, predictor.input_size)

    for prediction in predictor.stream(pictures()):
        frame = waiting.popleft()
        yield frame, replace(prediction, size=(frame.pixels.shape[0], frame.pixels.shape[1]))


def write_clip(
    path: Path,
    predicted: Iterable[tuple[Frame, "Prediction"]],
    format: Format,
    display: Display,
    sound_from: str | None = None,
) -> Overview:
    """Write the frames in that format, from their steadied maps."""
    steady, overview = Steadier(), Overview()
    if format.name in ("overlay", "color"):
        format = replace(format, color="#{:02x}{:02x}{:02x}".format(*in_signal(format.rgb(), display)))

    def draw(frame: Frame, prediction: "Prediction") -> Frame:
        return frame._replace(pixels=format.render(prediction.saliency, frame.pixels))

    def drawn() -> Iterator[Frame]:
        drawing: deque[Future[Frame]] = deque()
        for frame, prediction in predicted:
            overview.add(prediction := steady(prediction, frame.pixels))
            drawing.append(pool.submit(draw, frame, prediction))
            if len(drawing) > min(DEFAULT_WORKERS, PIXELS_BEING_DRAWN // (frame.pixels.size // 3)):
                yield drawing.popleft().result()
        yield from (future.result() for future in drawing)

    with ThreadPoolExecutor(DEFAULT_WORKERS) as pool:
        write_video(path, drawn(), display, sound_from)
    return overview


def _shrunk(pixels: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    """Halved while it stays as large as the network's input. That is far faster than the resizing which it spares."""
    while size and pixels.shape[0] >= 2 * size[0] and pixels.shape[1] >= 2 * size[1]:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return pixels
