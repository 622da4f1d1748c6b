"""Measure what steadying does to a model's masks, on clips of DUTS objects that move over other photos.

Each clip has two scenes with a cut between them. The background drifts, the object sways as it moves, and the frames
are dimmed or fogged, noisy and compressed.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmwxsod import Predictor
from mmwxsod.apis.prediction.video.steady import Steadier
from mmwxsod.images import foreground_of, read_image, read_mask
from mmwxsod.utils.folders import pair_by_stem

SIZE = (640, 360)
SCENE = 16  # frames
SPEEDS = (0, 4, 20)  # pixels a frame


class Frame(NamedTuple):
    picture: np.ndarray
    truth: np.ndarray  # bool
    pose: np.ndarray  # (3, 3), from the object's photo to the frame


def scene(pairs: list[tuple[Path, Path]], speed: int, rng: np.random.Generator) -> Iterator[Frame]:
    photo, mask = _pick(pairs, rng, 0.1, 0.5)
    behind, small = (cv2.resize(image, (700, 400)) for image in _pick(pairs, rng, 0, 0.04))
    behind = cv2.inpaint(behind, cv2.dilate(small, np.ones((9, 9))), 3, cv2.INPAINT_TELEA)  # Its own object goes.
    left, top, width, height = cv2.boundingRect(mask)
    centre, scale = np.array([left + width / 2, top + height / 2]), rng.uniform(110, 240) / max(width, height)
    step, drift = speed * np.array([rng.choice([-1, 1]), rng.uniform(-0.2, 0.2)]), rng.uniform(0, 2, 2)
    contrast, haze, noise = rng.uniform(0.25, 1), rng.choice([0, 200]), rng.uniform(3, 12)
    for index in range(SCENE):
        pose = np.vstack([cv2.getRotationMatrix2D(tuple(centre), 6 * np.sin(index / 3), scale), [0, 0, 1]])
        pose[:2, 2] += np.divide(SIZE, 2) - centre + step * (index - SCENE / 2)
        alpha = cv2.warpAffine(mask.astype(np.float32), pose[:2], SIZE)[..., None]
        back = cv2.warpAffine(behind, np.column_stack([np.eye(2), -drift * index]), SIZE)
        picture = (alpha * cv2.warpAffine(photo, pose[:2], SIZE) + (1 - alpha) * back) * contrast
        picture += haze * (1 - contrast) + rng.normal(0, noise, picture.shape)
        jpeg = cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        yield Frame(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), alpha[..., 0] > 0.5, pose)


def measure(clip: list[Frame], masks: list[np.ndarray]) -> Iterator[tuple[str, float]]:
    """The name and the value of each measure, for each frame that has it."""
    for index, (frame, mask) in enumerate(zip(clip, masks, strict=True)):
        yield "IoU", _iou(mask, frame.truth)
        if index == SCENE:
            yield "IoU after the cut", _iou(mask, frame.truth)
        if index % SCENE:
            motion = frame.pose @ np.linalg.inv(clip[index - 1].pose)  # Undone, so that perfect masks score about 1.
            last = cv2.warpAffine(masks[index - 1].view(np.uint8), motion[:2], SIZE, flags=cv2.INTER_NEAREST) > 0
            yield "overlap", (overlap := _iou(mask, last))
            yield "blinks", overlap < 0.5
        if index % SCENE >= 3:
            left = np.any([earlier.truth for earlier in clip[index - 3 : index]], 0) & ~frame.truth
            yield "trail", (mask & left).sum() / max(left.sum(), 1)


def _pick(pairs: list[tuple[Path, Path]], rng: np.random.Generator, low: float, high: float) -> list[np.ndarray]:
    """A photo and its mask, whose object covers between these shares of it."""
    while True:
        photo, mask = pairs[rng.integers(len(pairs))]
        if low < (foreground := foreground_of(read_mask(mask))).mean() < high:
            return [read_image(photo), foreground]


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return (first & second).sum() / union if (union := (first | second).sum()) else 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("masks")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--clips", type=int, default=12, help="for each speed")
    args = parser.parse_args()
    pairs, predictor, rng = pair_by_stem(args.images, args.masks), Predictor(args.model), np.random.default_rng(0)
    for speed in SPEEDS:
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(args.clips):
            clip, steady = [*scene(pairs, speed, rng), *scene(pairs, speed, rng)], Steadier()
            alone = predictor([frame.picture for frame in clip])
            steadied = [steady(prediction, frame.picture) for prediction, frame in zip(alone, clip, strict=True)]
            for way, predictions in (("alone", alone), ("steadied", steadied)):
                for name, value in measure(clip, [prediction.saliency > 0.5 for prediction in predictions]):
                    values[way][name].append(value)
        for way, measures in values.items():
            means = ", ".join(f"{name} {np.mean(each):.3f}" for name, each in measures.items())
            print(f"{speed} pixels a frame, {way}: {means}")


if __name__ == "__main__":
    main()
