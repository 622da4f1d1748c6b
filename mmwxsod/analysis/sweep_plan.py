"""What a sweep trains and tests: configs pointed at their data, each with a digest of what decides its result."""

import copy
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmseg.registry import DATASETS

from mmwxsod.apis.config import wxsod_datasets
from mmwxsod.benchmark.entries import ScoredSplit
from mmwxsod.checkpoint.sources import locate
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.taxonomy import SPLITS
from mmwxsod.utils.folders import normal_stem, wxsod_root
from mmwxsod.utils.splits import find_splits

_WITHOUT_EFFECT = {"work_dir", "log_level", "num_workers", "persistent_workers", "pin_memory"}  # at any depth
_DISPLAY = {"visualizer", "vis_backends", "log_processor"}  # at the top


class Step(NamedTuple):
    """One training or one test."""

    config: Config
    settings: dict[str, str]  # by dotted key
    data: Path  # the folder that holds its images
    split: ScoredSplit | None = None  # For a test whose maps can be scored as a folder.

    @property
    def digest(self) -> str:
        return _digest(sorted(self.settings.items()))


def effective(settings: Mapping[str, str]) -> dict[str, str]:
    """Dotted `settings` without those that only change how a run is shown. A stored run's may still hold them."""
    return {key: value for key, value in settings.items() if key.partition(".")[0] not in _DISPLAY}


def plan_training(config: Config, root: Path | None, processes: int, seed: int | None = None) -> Step:
    """`config` trained on the set in `root`, or on its own, and with `seed`, or with its own."""
    config = copy.deepcopy(config)
    if seed is not None:
        config.randomness = {**(config.get("randomness") or {}), "seed": seed}
    held_out = [dataset for dataset in wxsod_datasets(config.get("val_dataloader")) if dataset.get("subset") == "val"]
    if root is not None:
        if not (datasets := list(wxsod_datasets(config.train_dataloader))):
            raise MMWXSODError("It trains on no WXSODDataset, so --data-root cannot replace its training set.")
        for dataset in datasets + held_out:
            dataset.update(_training_set(dataset, root))
    data, listing = _listing(_samples(config.train_dataloader.dataset))
    settings = {key: value for key, value in config.to_dict().items() if not key.startswith(("test_", "tta_"))}
    settings |= {"processes": processes, "training files": listing}
    if config.get("load_from"):
        settings["initial weights"] = _signature(locate(config.load_from))
    return Step(config, effective(dict(_flat(settings))), data)


def plan_tests(config: Config, test_root: Path | None, roots: Sequence[Path]) -> list[Step]:
    """A test for each test set in `test_root`; or else in the first of `roots` that has any; or else in the config."""
    dataset = config.test_dataloader.dataset
    if dataset.type != "WXSODDataset" and test_root is not None:
        raise MMWXSODError("Its test set is no WXSODDataset, so --test-root cannot replace it.")
    changes: list[dict[str, Any]] = [{}]
    if dataset.type == "WXSODDataset":
        candidates = [test_root] if test_root else [*roots, Path(dataset.get("data_root", ""))]
        names_folders = bool(dataset.get("data_prefix")) and not test_root  # Then no split may stand in for them.
        searched = roots if names_folders else candidates
        changes = next(filter(None, (_test_sets(dataset, root) for root in searched)), [{}] if names_folders else [])
        if not changes:
            raise MMWXSODError(f"There is no test set in {name_some(candidates)}. Name its root with --test-root.")
    steps = []
    for change in changes:
        tested = copy.deepcopy(config)
        tested.test_dataloader.dataset.update(change)
        samples = _samples(tested.test_dataloader.dataset)
        data, listing = _listing(samples)
        settings = {key: value for key, value in tested.to_dict().items() if key.startswith("test_")}
        steps.append(Step(tested, dict(_flat(settings | {"test files": listing})), data, _split_of(samples, data.name)))
    return steps


def _training_set(dataset: dict[str, Any], root: Path) -> dict[str, Any]:
    if _has_own_folders(dataset, root):
        return dict(data_root=str(root))
    splits = find_splits(root)
    if len(splits := [split for split in splits if Path(split.name).name == SPLITS[0]] or splits) > 1:
        names = name_some(split.name for split in splits)
        raise MMWXSODError(f"{root} holds several sets ({names}). Give the folder of the one to train on.")
    if Path(splits[0].name).name in SPLITS[1:]:
        raise MMWXSODError(f"{root} holds only {splits[0].name}, which is for testing.")
    images, masks = (str(folder.relative_to(root)) for folder in (splits[0].images, splits[0].masks))
    return dict(data_root=str(root), data_prefix=dict(img_path=images, seg_map_path=masks))


def _test_sets(dataset: dict[str, Any], root: Path) -> list[dict[str, Any]]:
    if _has_own_folders(dataset, root):
        return [dict(data_root=str(root))]
    with suppress(MMWXSODError):
        present = [split for split in SPLITS[1:] if (wxsod_root(root) / split).is_dir()]
        return [dict(data_root=str(root), split=split, data_prefix=None) for split in present]
    return []


def _has_own_folders(dataset: dict[str, Any], root: Path) -> bool:
    """Whether the config names two folders, and they are under `root`."""
    folders = (dataset.get("data_prefix") or {}).values()
    return bool(folders) and all((root / folder).is_dir() and not Path(folder).is_absolute() for folder in folders)


def _samples(config: dict[str, Any]) -> list[dict[str, Any]]:
    with DefaultScope.overwrite_default_scope("mmseg"):
        dataset = DATASETS.build(config)
    return list(map(dataset.get_data_info, range(len(dataset))))


def _split_of(samples: list[dict[str, Any]], name: str) -> ScoredSplit | None:
    """None unless the samples are one folder of photos and one of masks, which pair by stem."""
    if not all(sample.get("seg_map_path") for sample in samples):
        return None
    photos, masks = ([Path(sample[key]).absolute() for sample in samples] for key in ("img_path", "seg_map_path"))
    stems = list(map(normal_stem, masks))
    in_two_folders = len({(photo.parent, mask.parent) for photo, mask in zip(photos, masks, strict=True)}) == 1
    if not in_two_folders or stems != list(map(normal_stem, photos)) or len(set(stems)) < len(stems):
        return None
    return ScoredSplit(name, masks[0].parent, photos[0].parent, frozenset(stems))


def _listing(samples: list[dict[str, Any]]) -> tuple[Path, str]:
    """A dataset's folder, and a digest of its files' names and contents."""
    paths = [Path(sample[key]) for sample in samples for key in ("img_path", "seg_map_path") if sample.get(key)]
    folder = paths[0].parent.absolute()
    return folder.parent if folder.name == "input" else folder, _digest(list(map(_signature, paths)))


def _signature(path: Path) -> tuple[str, int]:
    return path.name, _checksum(path.absolute(), path.stat().st_ctime_ns, path.stat().st_size)


@cache
def _checksum(path: Path, *version: int) -> int:
    """A sweep's runs share their files, and read each once."""
    return zlib.crc32(path.read_bytes())


def _flat(node: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    if not isinstance(node, dict | list | tuple) or not node:
        yield prefix[:-1], str(node)
        return
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if key not in _WITHOUT_EFFECT and key != "data_root":  # The files count, not where they lie.
            yield from _flat(child, f"{prefix}{key}.")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:10]
