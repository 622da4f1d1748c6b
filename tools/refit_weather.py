#!/usr/bin/env python3
"""Refit a light model's weather classifier on a config's training data, in minutes on a CPU.

The backbone is not trained, so its pooled features are computed once and then read many times. The weather branch and
the head learn from them. The decoder's modulation learns to give what it gave before, so the masks stay as they were.
"""

import argparse
import copy
import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.registry import DefaultScope
from mmseg.registry import DATASETS, MODELS
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from mmwxsod.apis.config import load_config
from mmwxsod.checkpoint.formats import write_checkpoint
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.checkpoint.sources import locate
from mmwxsod.deploy.fold import fold
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image
from mmwxsod.models import ModulatedHead, PooledBranch
from mmwxsod.models.layers.attention import fastest_attention
from mmwxsod.runtime.precision import default_device, inference_dtype
from mmwxsod.structures import saliency_collate
from mmwxsod.synthesis.policy import WeatherPolicy
from mmwxsod.utils.files import refuse_overwrite

REAL_SHARE = 0.4  # of the pooled images are photos with a weather label; the rest are the saliency set's
# Each kind's weight in a fitting batch. A weather is a real photo of it, as it is. `unsorted` is the saliency set as it
# is, which counts as clean but holds snow and nights too. Rain is the weather most often taken for another.
SHARES = dict(synthetic=0.55, unsorted=0.02, clean=0.16, rain=0.14, snow=0.065, fog=0.065, dark=0.065, light=0.015)


class Pooler:
    """Gives what a model's weather branch reads, (B, width), for normalised images."""

    def __init__(self, model: Any) -> None:
        self.device = default_device()
        self.dtype = inference_dtype("auto", self.device)
        self.model = fold(copy.deepcopy(model), self.dtype).to(self.device)
        self.model.weather_branch.embed = nn.Identity()

    @torch.no_grad()
    def __call__(self, inputs: Tensor) -> Tensor:
        with fastest_attention(self.device, self.dtype):
            return self.model.extract_feat(inputs.to(self.device, self.dtype))[-1].flatten(1).float().cpu()


class Pooled(NamedTuple):
    features: Tensor  # (N, width), after fresh weather
    targets: Tensor  # the head's, (N, 2)
    kinds: Sequence[str]  # of each image, as in `SHARES`
    camera_changes: Tensor  # (M, width): what another camera does to a real photo's features


def pool_training_data(model: Any, config: Any, images: int) -> Pooled:
    """Draw `images` from the config's training data, and pool their features. A few real ones pass a camera too."""
    with DefaultScope.overwrite_default_scope("mmseg"):
        dataset, preprocessor = (
            DATASETS.build(config.train_dataloader.dataset),
            MODELS.build(config.model.data_preprocessor),
        )
    labels = [dataset.get_data_info(index)["weather"] for index in range(len(dataset))]
    is_real = np.array([label is not None for label in labels])
    shares = ((is_real, REAL_SHARE), (~is_real, 1 - REAL_SHARE))
    order = [np.resize(np.random.permutation(np.flatnonzero(rows)), round(share * images)) for rows, share in shares]
    indices = torch.from_numpy(np.random.permutation(np.concatenate(order)))
    pool, features, metas = Pooler(model), [], []
    for batch in tqdm(indices.split(2), "Pooling", unit_scale=2, unit="", disable=None):
        data = preprocessor(saliency_collate([dataset[index] for index in batch.tolist()]), training=True)
        features.append(pool(data["inputs"]))
        metas += data["data_samples"].metas
    kinds = [
        "synthetic" if meta.get("severity", 0) > 0 else labels[index] or "unsorted"
        for meta, index in zip(metas, indices.tolist(), strict=True)
    ]

    def camera_change(index: int) -> Tensor:
        photo = resize_image(read_image(dataset.get_data_info(index)["img_path"]), data["inputs"].shape[2:])
        rgb = torch.tensor(photo).permute(2, 0, 1)[None] / 255
        again, _ = WeatherPolicy(clean=1, camera=1).apply(rgb, [None], np.random.randint(2**31))
        return pool(preprocessor.normalize(torch.cat([rgb, again]))).diff(dim=0)

    changes = torch.cat([camera_change(index) for index in order[0][: math.ceil(images / 30)].tolist()])
    return Pooled(torch.cat(features), model.weather_head.targets(metas).T, kinds, changes)


def jitterer(features: Tensor, weather: Tensor, camera_changes: Tensor) -> Callable[[int], Tensor]:
    """Draws changes of the features that say nothing of the weather, so that few photos are not learnt by heart.

    Each adds white noise, how some image differs from the mean of its own weather, and a change of camera.
    """
    scenes, deviations = features.clone(), features.std(0)
    for label in weather.unique():
        scenes[weather == label] -= features[weather == label].mean(0)

    def draw(count: int) -> Tensor:
        scene, camera = (rows[torch.randint(len(rows), (count,))] for rows in (scenes, camera_changes))
        return 0.5 * (scene + deviations * torch.randn_like(scene)) + 2 * torch.randn(count, 1) * camera

    return draw


def fit(model: Any, pooled: Pooled, steps: int, rate: float) -> None:
    """Train the weather branch, the head and the modulation in place."""
    features, targets, kinds, camera_changes = pooled
    embed, head = model.weather_branch.embed, model.weather_head
    modulations = nn.ModuleList(stage.modulation for stage in model.decode_head.stages if stage.modulation)
    weights = [*embed.parameters(), *head.parameters(), *modulations.parameters()]
    counts, jitter = Counter(kinds), jitterer(features, targets[:, 0], camera_changes)
    chances = torch.tensor([SHARES.get(kind, min(SHARES.values())) / counts[kind] for kind in kinds])
    # Synthetic weather is plentiful, and the faintest of it would be lost in the full jitter.
    strength = torch.tensor([0.5 if kind == "synthetic" else 1.0 for kind in kinds])[:, None]

    def outputs(x: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        g = embed(x)[:, :, None, None]
        return head([g]), torch.cat([g[:, :0], *(modulation(g) for modulation in modulations)], 1)

    with torch.no_grad():
        before = outputs(features)[1]
        spread = before.var(0).mean().clamp(min=1e-9)
    optimizer = torch.optim.Adam(weights, rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps, pct_start=0.1)
    for rows in torch.multinomial(chances, steps * 256, replacement=True).split(256):
        x, (weather, severity) = features[rows], targets[rows].T
        logits = outputs(x + strength[rows] * jitter(len(rows)))[0]
        loss = F.cross_entropy(logits["weather"], weather.long(), ignore_index=-1, label_smoothing=head.label_smoothing)
        loss += ((logits["severity"].sigmoid() - severity).abs() * (severity >= 0)).mean() if head.severity else 0
        loss += 3 * (outputs(x)[1] - before[rows]).square().mean() / spread
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def main(config: str, checkpoint: str, out: Path, images: int, steps: int, rate: float) -> None:
    refuse_overwrite(out, locate(checkpoint))
    model, description = load_model(checkpoint)
    if not isinstance(model.weather_branch, PooledBranch) or not isinstance(model.decode_head, ModulatedHead):
        raise MMWXSODError(f"{checkpoint} needs a PooledBranch and a ModulatedHead, as the shipped models have.")
    np.random.seed(0)
    torch.manual_seed(0)
    fit(model, pool_training_data(model, load_config(config), images), steps, rate)
    write_checkpoint(out, {"state_dict": model.state_dict(), "meta": {"mmwxsod": {**description, "compact": False}}})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="gives the data and its fresh weather")
    parser.add_argument("checkpoint", help="lite, small, base or a file")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the .pth to write")
    parser.add_argument("--images", type=int, default=6000, help="how many to draw (default: 6000)")
    parser.add_argument("--steps", type=int, default=2000, help="batches of 256 to fit on (default: 2000)")
    parser.add_argument("--rate", type=float, default=3e-3, help="lower it for few images (default: 3e-3)")
    try:
        main(**vars(parser.parse_args()))
    except MMWXSODError as error:
        sys.exit(str(error))
