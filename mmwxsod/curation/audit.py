"""Tables 2 and 3 of the paper for any dataset, and an audit of its files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from mmwxsod.benchmark.object_size import SIZES, size_class
from mmwxsod.curation.repeats import Fingerprint, check_count, fingerprint, group_repeats
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import check_sizes, foreground_of, read_image, read_mask
from mmwxsod.taxonomy import SPLITS, WEATHERS, split_stem
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import images_by_stem
from mmwxsod.utils.splits import Split, find_splits
from mmwxsod.utils.workers import DEFAULT_WORKERS, map_files

OBJECT_COUNTS = ("1", "2", "3+")
UNKNOWN = "unknown"
_SPECK = 0.001  # A smaller part of the image is a slip of the brush, or JPEG noise, rather than an object.


@dataclass
class Finding:
    kind: str
    files: list[str]
    message: str


@dataclass
class Statistics:
    """One split. Sizes and objects count the readable masks that aren't empty; the means are of readable images."""

    images: int = 0
    size: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SIZES, 0))
    objects: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OBJECT_COUNTS, 0))
    weather: dict[str, int] = field(default_factory=lambda: dict.fromkeys((*WEATHERS, UNKNOWN), 0))
    mean_width: float | None = None
    mean_height: float | None = None


@dataclass
class Audit:
    """`repeats` lie within one split. They only weigh a photo twice, so they are not `faults`."""

    version: int = 1
    splits: dict[str, Statistics] = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)
    repeats: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class _Sample:
    split: Split
    image: Path
    mask: Path | None
    faults: list[Finding] = field(default_factory=list)
    shape: tuple[int, ...] | None = None
    size: str | None = None
    objects: str | None = None
    fingerprint: Fingerprint | None = None


def audit_dataset(root: PathLike, workers: int = DEFAULT_WORKERS) -> Audit:
    """Read every image and mask of each split under `root`."""
    splits = find_splits(root)
    audit, samples = Audit(), []
    for split in splits:
        try:
            images, masks = images_by_stem(split.images), images_by_stem(split.masks)
        except MMWXSODError as error:
            audit.faults.append(Finding("unusable folder", [str(split.images), str(split.masks)], str(error)))
            continue
        samples += [_Sample(split, path, masks.pop(stem, None)) for stem, path in images.items()]
        audit.faults += [Finding("missing image", [str(path)], f"{path} has no image.") for path in masks.values()]
    check_count(len(samples), root)
    for sample in map_files(_examine, samples, workers, "Reading images"):
        audit.faults += sample.faults
    for split in splits:
        audit.splits[split.name] = _statistics([sample for sample in samples if sample.split is split])
    for finding in _repeats(samples):
        (audit.faults if finding.kind == "leak" else audit.repeats).append(finding)
    return audit


def count_objects(foreground: np.ndarray) -> int:
    """The 8-connected regions of a uint8 mask, specks aside. A mask of nothing but specks has one object."""
    areas = cv2.connectedComponentsWithStats(foreground)[2][1:, cv2.CC_STAT_AREA]
    return max(int((areas >= _SPECK * foreground.size).sum()), min(len(areas), 1))


def _examine(sample: _Sample) -> _Sample:
    def fault(kind: str, message: object, *files: Path | None) -> None:
        sample.faults.append(Finding(kind, [str(path) for path in files], str(message)))

    def read(reader: Callable[[Path], np.ndarray], path: Path | None) -> np.ndarray | None:
        try:
            return reader(path) if path else None
        except MMWXSODError as error:
            fault("unreadable", error, path)
            return None

    if not sample.mask:
        fault("missing mask", f"{sample.image} has no mask.", sample.image)
    if Path(sample.split.name).name in SPLITS and not split_stem(sample.image.stem)[1]:
        fault("unknown weather", f"{sample.image} does not end in one of {', '.join(WEATHERS)}.", sample.image)
    image, mask = read(read_image, sample.image), read(read_mask, sample.mask)
    if mask is not None:
        foreground = foreground_of(mask)
        if objects := count_objects(foreground):
            sample.size = size_class(np.count_nonzero(foreground) / foreground.size)
            sample.objects = OBJECT_COUNTS[min(objects, 3) - 1]
        else:
            fault("empty mask", f"{sample.mask} has no foreground.", sample.mask)
    if image is not None:
        sample.shape, sample.fingerprint = image.shape, fingerprint(image, mask)
    if image is not None and mask is not None and sample.mask:
        try:
            check_sizes(image.shape, mask.shape, sample.image, sample.mask)
        except MMWXSODError as error:
            fault("size mismatch", error, sample.image, sample.mask)
    return sample


def _statistics(samples: list[_Sample]) -> Statistics:
    weathers = Counter(split_stem(sample.image.stem)[1] or UNKNOWN for sample in samples)
    statistics = Statistics(images=weathers.total())
    statistics.weather.update(weathers)
    statistics.size.update(Counter(sample.size for sample in samples if sample.size))
    statistics.objects.update(Counter(sample.objects for sample in samples if sample.objects))
    if shapes := [sample.shape[:2] for sample in samples if sample.shape]:
        statistics.mean_height, statistics.mean_width = np.mean(shapes, 0).tolist()
    return statistics


def _repeats(samples: list[_Sample]) -> Iterator[Finding]:
    """One scene's several weathers are no repeat. Names prove nothing across splits, which may each count from 0."""
    seen = [(sample.split.name, sample.image, sample.fingerprint) for sample in samples if sample.fingerprint]
    for group in group_repeats([each for *_, each in seen]):
        scenes = defaultdict(list)
        for split, path, _ in (seen[index] for index in group):
            scenes[split, split_stem(path.stem)[0]].append(str(path))
        if len(scenes) > 1:
            kind = "leak" if len({split for split, _ in scenes}) > 1 else "repeat"
            message = f"{' and '.join(paths[0] for paths in scenes.values())} are one photo."
            yield Finding(kind, [path for paths in scenes.values() for path in paths], message)
