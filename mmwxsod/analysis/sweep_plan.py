"""What a sweep trains and tests: configs pointed at their data, each with a digest of what decides its result."""

import copy
import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmseg.registry import DATASETS

from mmwxsod.apis.config import wxsod_datasets
from mmwxsod.checkpoint.formats import locate
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.taxonomy import SPLITS
from mmwxsod.utils.folders import wxsod_root
from mmwxsod.utils.splits import find_splits

_WITHOUT_EFFECT = {"work_dir", "log_level", "num_workers", "persistent_workers", "pin_memory"}


class Step(NamedTuple):
    """One training or one test."""

    config: Config
    settings: dict[str, str]  # by dotted key
    data: Path  # the folder that holds its images

    @property
    def digest(self) -> str:
        return _digest(sorted(self.settings.items()))


def plan_training(config: Config, root: Path | None, processes: int) -> Step:
    """`config` trained on the set in `root`, or on its own."""
    config = copy.deepcopy(config)
    held_out = [dataset for dataset in wxsod_datasets(config.get("val_dataloader")) if dataset.get("subset") == "val"]
    if root is not None:
        if not (datasets := list(wxsod_datasets(config.train_dataloader))):
            raise MMWXSODError("It trains on no WXSODDataset, so --data-root cannot replace its training set.")
        for dataset in datasets + held_out:
            dataset.update(_training_set(dataset, root))
    data, listing = _listing(config.train_dataloader.dataset)
    settings = {key: value for key, value in config.to_dict().items() if not key.startswith(("test_", "tta_"))}
    settings |= {"processes": processes, "training files": listing}
    if config.get("load_from"):
        settings["initial weights"] = _signature(locate(config.load_from))
    return Step(config, dict(_flat(settings)), data)


def plan_tests(config: Config, test_root: Path | None, roots: Sequence[Path]) -> list[Step]:
    """A test for each test set in `test_root`; or else in the first of `roots` that has any; or else in the config."""
    dataset = config.test_dataloader.dataset
    if dataset.type != "WXSODDataset" and test_root is not None:
        raise MMWXSODError("Its test set is no WXSODDataset, so --test-root cannot replace it.")
    changes: list[dict[str, Any]] = [{}]
    if dataset.type == "WXSODDataset":
        candidates = [test_root] if test_root else [*roots, Path(dataset.data_root)]
        changes = next(filter(None, (_test_sets(dataset, root) for root in candidates)), [])
        if not changes:
            raise MMWXSODError(f"There is no test set in {name_some(candidates)}. Name its root with --test-root.")
    steps = []
    for change in changes:
        tested = copy.deepcopy(config)
        tested.test_dataloader.dataset.update(change)
        data, listing = _listing(tested.test_dataloader.dataset)
        settings = {key: value for key, value in tested.to_dict().items() if key.startswith("test_")}
        steps.append(Step(tested, dict(_flat(settings | {"test files": listing})), data))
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


def _listing(config: dict[str, Any]) -> tuple[Path, str]:
    """A dataset's folder, and a digest of its files' names and contents."""
    with DefaultScope.overwrite_default_scope("mmseg"):
        dataset = DATASETS.build(config)
    samples = map(dataset.get_data_info, range(len(dataset)))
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
