"""Keeping the scores of every test in a work directory, each with what it measured."""

import hashlib
import json
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmwxsod.utils.files import write_text


def save_scores(report: dict[str, Any], config: Config, tta: bool) -> Path:
    """Write `scores/<split>-<checkpoint>-<digest>.json`, and a copy of it as `scores.json`, which is the newest.

    Only a test of the same weights with the same settings has the same digest.
    """
    dataset, checkpoint = config.test_dataloader.dataset, Path(config.load_from).absolute()
    prefix = dataset.get("data_prefix") or {}
    data = Path(dataset.get("data_root") or "", prefix.get("img_path", "") if prefix else dataset.get("split") or "")
    split = (data.absolute().parent if data.name in ("input", "images") else data.absolute()).name
    status = checkpoint.stat()
    causes = (config.model, dataset, config.test_evaluator, config.get("fp32"), checkpoint, status.st_mtime_ns)
    digest = hashlib.sha256(ascii(causes).encode()).hexdigest()[:6]
    about = {"split": split, "data": str(data.absolute()), "checkpoint": str(checkpoint), "tta": tta}

    newest, path = (
        Path(config.work_dir, "scores.json"),
        Path(config.work_dir, "scores", f"{split}-{checkpoint.stem}-{digest}.json"),
    )
    if newest.exists() and not path.parent.exists():  # It is the only copy.
        write_text(path.with_name("earlier.json"), newest.read_text())
    for target in (path, newest):
        write_text(target, json.dumps(about | report))
    return path
