#!/usr/bin/env python3
"""Measure cut-outs against the network's own map, on composites with a known alpha and on photos with their masks.

A composite is objects of a test set pasted on another of its photos, with fine grain, and saved as JPEG. The photos of
even index are for choosing settings (--tuning), and those of odd index for reporting.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import foreground_of, read_image, read_mask
from mmwxsod.utils.folders import pair_by_stem

Pairs = list[tuple[Path, Path]]

# For each object: its longer side as a share of the photo's height, and its centre as shares of the width and height.
KINDS = {
    "medium": [(0.5, 0.45, 0.55)],
    "small": [(0.2, 0.6, 0.6)],
    "several": [(0.45, 0.2, 0.6), (0.35, 0.55, 0.35), (0.3, 0.82, 0.7)],
    "filling": [(1.2, 0.5, 0.55)],
    "hairy": [(0.65, 0.5, 0.5)],
}
NEAR = 6  # pixels from the true outline


def composites(
    pairs: Pairs, count: int, size: tuple[int, int]
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """The kind, the RGB photo, its true alpha in 0..1, and its objects' true colours."""
    for index in range(count):
        rng, kind = np.random.default_rng(index), list(KINDS)[index % len(KINDS)]
        photo = _background(pairs, size, rng) + _grain(size, rng)
        alpha, colours, grain = np.zeros(size, np.float32), np.zeros_like(photo), _grain(size, rng)
        for place in KINDS[kind]:
            front, cover = _object(pairs, size, place, rng)
            cover = cv2.GaussianBlur(
                _with_hair(cover, rng) if kind == "hairy" else cover, (0, 0), rng.uniform(0.6, 1.5)
            )
            front, weight = front + grain, cover.astype(np.float32) / 255
            photo = cv2.blendLinear(front, photo, weight, 1 - weight)
            cv2.copyTo(front, cover, colours)
            alpha += weight * (1 - alpha)
        jpeg = cv2.imencode(".jpg", _bytes(photo[..., ::-1]), [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
        yield kind, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))[..., ::-1].copy(), alpha, _bytes(colours)


def near_outline(alpha: np.ndarray) -> np.ndarray:
    """True within NEAR pixels of where the alpha crosses a half."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * NEAR + 1, 2 * NEAR + 1))
    return cv2.morphologyEx((alpha > 0.5).view(np.uint8), cv2.MORPH_GRADIENT, disc) > 0


def measure_composites(predictor: Predictor, pairs: Pairs, count: int, size: tuple[int, int]) -> None:
    """Print the errors of the map, of `render` and of `draw`, and the time that those take."""
    cutout, rows, seconds = Format("cutout"), [], []
    for _, photo, alpha, colours in tqdm(composites(pairs, count, size), total=count, disable=None):
        prediction, near = predictor(photo), near_outline(alpha)
        start = _clocks()
        drawn = cutout.draw(predictor, prediction, photo)
        between = _clocks()
        rendered = cutout.render(prediction.saliency, photo)
        seconds.append([between - start, _clocks() - between])
        assert drawn is not None
        plain = np.dstack([photo, Format("map").render(prediction.saliency)])
        rows.append([_errors(result, alpha, colours, near) for result in (plain, rendered, drawn)])
    errors = np.array(rows)  # (composite, result, measure)
    print("Errors: the map as alpha / without the second pass / the cut-out")
    print(f"{'':10}{'alpha at the outline':24}{'alpha everywhere':24}colour of the rim")
    for name, chosen in [*((kind, errors[i :: len(KINDS)]) for i, kind in enumerate(KINDS)), ("all", errors)]:
        print(f"{name:10}" + "".join(f"{' '.join(f'{x:.4f}' for x in row):24}" for row in chosen.mean(0).T))
    for name, median, longest in zip(("draw", "render"), np.median(seconds, 0), np.max(seconds, 0), strict=True):
        print(f"Seconds for {name}, elapsed and of CPU: median {median.round(3)}, longest {longest.round(3)}")


def measure_photos(predictor: Predictor, pairs: Pairs) -> None:
    """Print how well the map above a half, and the format `mask`, overlap the true masks."""
    scores = []
    for image, mask in tqdm(pairs, disable=None):
        photo, truth = read_image(image), foreground_of(read_mask(mask))
        prediction = predictor(photo)
        results = [prediction.saliency > 0.5, np.asarray(Format("mask").draw(predictor, prediction, photo)) > 0]
        scores.append([(found & truth).sum() / max((found | truth).sum(), 1) for found in results])
    before, after = np.mean(scores, 0)
    print(f"Mean IoU on {len(pairs)} photos: {before:.4f} for the map above a half, {after:.4f} for the mask")


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def _errors(result: np.ndarray, alpha: np.ndarray, colours: np.ndarray, near: np.ndarray) -> list[float]:
    """Of the alpha near the outline, of the alpha everywhere, and of the colours shown where the two sides mix."""
    found = result[..., 3] / np.float32(255)
    wrong, rim = np.abs(found - alpha), (alpha > 0.1) & (alpha < 0.9)
    tint = np.abs(result[rim, :3] / 255 - colours[rim] / 255).mean(1)
    return [wrong[near].mean(), wrong.mean(), (tint * found[rim]).sum() / max(found[rim].sum(), 1)]


def _pick(pairs: Pairs, areas: tuple[float, float], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A photo and its 0/1 mask, whose one object is clear of the border and covers such a share of it."""
    for index in rng.permutation(len(pairs)):
        mask = foreground_of(read_mask(pairs[index][1]))
        is_whole = mask[1:-1, 1:-1].sum() == mask.sum() and cv2.connectedComponents(mask)[0] == 2
        if is_whole and areas[0] < mask.mean() < areas[1]:
            return read_image(pairs[index][0]), mask
    raise MMWXSODError(f"No mask has one whole object that covers {areas[0]:.0%} to {areas[1]:.0%} of its photo.")


def _background(pairs: Pairs, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    photo, mask = _pick(pairs, (0, 0.04), rng)
    empty = cv2.inpaint(photo, cv2.dilate(mask, np.ones((11, 11), np.uint8)), 3, cv2.INPAINT_TELEA)
    return cv2.resize(empty, size[::-1], interpolation=cv2.INTER_CUBIC)


def _object(
    pairs: Pairs, size: tuple[int, int], place: tuple[float, float, float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An object's colours, continued beyond its outline, and its 0/255 mask, both at their place in the composite."""
    photo, mask = _pick(pairs, (0.12, 0.6), rng)
    outside = 1 - cv2.erode(mask, np.ones((3, 3), np.uint8))  # Its last pixel holds some of its old background.
    rim = outside * cv2.dilate(mask, np.ones((41, 41), np.uint8))
    nearest = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
    photo = photo[outside == 0][nearest - 1]
    photo = np.where(rim[..., None], cv2.blur(photo, (3, 3)), photo)
    left, top, width, height = cv2.boundingRect(mask)
    scale = place[0] * size[0] / max(width, height)
    shift = place[1] * size[1] - scale * (left + width / 2), place[2] * size[0] - scale * (top + height / 2)
    move = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    shape = cv2.warpAffine(cv2.GaussianBlur(mask * 255, (0, 0), 0.7), move, size[::-1], flags=cv2.INTER_CUBIC)
    return cv2.warpAffine(photo, move, size[::-1], flags=cv2.INTER_CUBIC), (shape > 127) * np.uint8(255)


def _with_hair(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Curved strands, one or two pixels wide, that grow outward all around."""
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    along = np.roll(outline, -15, 0) - np.roll(outline, 15, 0)
    outward, hairy = np.arctan2(along[:, 0], -along[:, 1]), mask.copy()
    for root in rng.integers(len(outline), size=len(outline) // 2):
        angles = outward[root] + rng.normal(0.5 * np.sin(root / 80), 0.3) + rng.normal(0, 0.08) * np.arange(8)
        steps = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.gamma(2, len(mask) / 1200)
        strand = np.vstack([outline[root], outline[root] + steps.cumsum(0)])
        cv2.polylines(hairy, [(strand * 16).astype(np.int32)], False, 255, 1, cv2.LINE_AA, shift=4)
    return hairy


def _grain(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """The fine texture that an enlarged photo lacks. Without it, colours would give the outline away."""
    grain = np.zeros((1, 1, 3), np.float32)
    for step in (16, 8, 4, 2):
        height, width = size[0] // step, size[1] // step
        grain = cv2.resize(grain, (width, height)) + 4 * rng.standard_normal((height, width, 1), np.float32)
        grain += rng.standard_normal((height, width, 3), np.float32)
    return cv2.resize(grain, size[::-1])


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.rint(image).clip(0, 255).astype(np.uint8)


def main(args: argparse.Namespace) -> None:
    pairs = pair_by_stem(args.images, args.masks)[0 if args.tuning else 1 :: 2]
    predictor = Predictor(args.model)
    measure_composites(predictor, pairs, args.composites * len(KINDS), (args.size[0], args.size[1]))
    measure_photos(predictor, pairs[:: max(len(pairs) // args.photos, 1)][: args.photos])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="photos that the model never saw, such as DUTS-TE-Image")
    parser.add_argument("masks", type=Path, help="a folder of their masks")
    parser.add_argument("--model", default="small")
    parser.add_argument("--size", type=int, nargs=2, default=(2000, 3000), metavar=("H", "W"), help="of a composite")
    parser.add_argument("--composites", type=int, default=10, help="how many of each kind")
    parser.add_argument("--photos", type=int, default=150, help="how many to measure as they are")
    parser.add_argument(
        "--tuning", action="store_true", help="use the half of the photos that is for choosing settings"
    )
    try:
        main(parser.parse_args())
    except MMWXSODError as error:
        sys.exit(str(error))
