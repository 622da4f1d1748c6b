#!/usr/bin/env python3
"""Measure a model on real photos, in a folder for each weather. Use sources that it never trained on.

It gives how often the weather is named rightly, how sure the model is of it, and how often the name changes when a
photo is saved again or resized. With masks, it scores the photos that hold an object, and gives the share of the empty
ones that the model marks.
"""

import argparse
import io
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from mmwxsod import Predictor
from mmwxsod.benchmark.measures import measure_labels
from mmwxsod.benchmark.tables import Column, Table
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, read_labels, to_levels
from mmwxsod.utils.folders import images_by_stem
from mmwxsod.utils.mask_folders import survey_masks

HEADINGS = {
    "right": "Named rightly",
    "confidence": "Confidence",
    "ece": "Calibration error",
    "saved": "Changed by JPEG 75",
    "resized": "Changed by resizing",
    "s": "S",
    "mae": "MAE",
    "marked": "Marked, if empty",
}


def copies_of(photo: np.ndarray) -> list[Image.Image]:
    """The photo saved at JPEG quality 75, and at three quarters of its size."""
    image, file = Image.fromarray(photo), io.BytesIO()
    image.save(file, "JPEG", quality=75)
    return [Image.open(file), image.resize((image.width * 3 // 4, image.height * 3 // 4), Image.Resampling.LANCZOS)]


def check(predictor: Predictor, path: Path, labels: np.ndarray | None) -> dict[str, float]:
    photo = read_image(path)
    own, saved, resized = predictor([photo, *copies_of(photo)])
    if own.weather_scores is None:
        raise MMWXSODError("This model has no weather classifier.")
    found = dict(right=own.weather == path.parent.name, confidence=max(own.weather_scores.values()))
    found |= dict(saved=saved.weather != own.weather, resized=resized.weather != own.weather)
    if labels is not None and 1 in labels:
        measures = measure_labels(to_levels(own.saliency), labels)
        found |= dict(s=measures.s, mae=measures.mae)
    elif labels is not None and 0 in labels:
        found |= dict(marked=float((own.saliency[labels == 0] > 0.5).mean()))
    return found


def summarise(checks: list[dict[str, float]]) -> dict[str, float]:
    """The means, and the expected calibration error over ten bins of confidence."""
    values = {key: [each[key] for each in checks if key in each] for key in HEADINGS}
    confidence = np.array(values["confidence"])
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - np.array(values["right"]))
    values["ece"] = [float(np.abs(gaps).sum() / len(checks))]
    counts = {"n": len(checks), "objects": len(values["s"]), "empty": len(values["marked"])}
    return counts | {key: float(np.mean(each)) for key, each in values.items() if each}


def main(root: Path, masks: Path | None, model: str) -> None:
    predictor, mask_paths = Predictor(model), images_by_stem(masks) if masks else {}
    ignore_255, checks = masks is not None and survey_masks(masks), defaultdict(list)
    for weather in (name for name in predictor.weathers if (root / name).is_dir()):
        for stem, path in images_by_stem(root / weather).items():
            labels = read_labels(mask_paths[stem], ignore_255) if stem in mask_paths else None
            checks[weather].append(check(predictor, path, labels))
    if not checks:
        raise MMWXSODError(f"{root} has no folder that is named after a weather, such as fog.")
    groups = {**checks, "all": [each for group in checks.values() for each in group]}
    columns = {key: Column(heading, digits=3) for key, heading in HEADINGS.items()}
    rows = {name: summarise(group) for name, group in groups.items()}
    print(Table(rows, label="Weather", ranked=False, columns=columns).text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="holds clean/, rain/, fog/ and so on")
    parser.add_argument("--masks", type=Path, help="masks for some of the photos, by stem")
    parser.add_argument("-m", "--model", default="small", help="lite, small, base or a checkpoint (default: small)")
    try:
        main(**vars(parser.parse_args()))
    except MMWXSODError as error:
        sys.exit(str(error))
