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
from mmwxsod.images import UNREADABLE_SUFFIXES, check_sizes, labels_of, read_image
from mmwxsod.images.labels import could_be_labels, has_classes, has_unlabelled, looks_inverted
from mmwxsod.images.masks import stored_mask
from mmwxsod.taxonomy import SPLITS, WEATHERS, split_stem
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import images_by_stem, list_images, match_stems, normal_stem
from mmwxsod.utils.mask_folders import survey_masks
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
    """Neither `repeats`, which only weigh a photo twice in one split, nor `doubts` on masks are `faults`."""

    version: int = 1
    splits: dict[str, Statistics] = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)
    repeats: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class _Sample:
    split: Split
    image: Path
    mask: Path | None
    ignore_255: bool
    faults: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    meaning_of_255: str | None = None  # "no label", or "either" where the file alone does not tell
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
            partners = match_stems(images, masks)
        except MMWXSODError as error:
            audit.faults.append(Finding("unusable folder", [str(split.images), str(split.masks)], str(error)))
            continue
        try:
            ignore_255 = survey_masks(split.masks)
        except MMWXSODError as error:
            audit.faults.append(Finding("unusable masks", [str(split.masks)], str(error)))
            ignore_255 = False
        samples += [_Sample(split, path, partners.get(stem), ignore_255) for stem, path in images.items()]
        for path in sorted(set(masks.values()) - set(partners.values())):
            audit.faults.append(_finding("missing image", path, "has no image."))
        for path in list_images(split.images, suffixes=UNREADABLE_SUFFIXES):
            if normal_stem(path) not in images:  # A camera may save a JPEG beside it.
                audit.faults.append(_finding("unreadable", path, "has no decoder. Export it as JPEG, PNG or TIFF."))
    check_count(len(samples), root)
    for sample in map_files(_examine, samples, workers, "Reading images"):
        audit.faults += sample.faults
        audit.doubts += sample.doubts
    for split in splits:
        its_samples = [sample for sample in samples if sample.split is split]
        audit.splits[split.name] = _statistics(its_samples)
        audit.doubts += _doubts_on_255(its_samples)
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
    image, mask = read(read_image, sample.image), read(stored_mask, sample.mask)
    if mask is not None:
        labels = labels_of(mask, sample.ignore_255)
        foreground = (labels == 1).view(np.uint8)
        sample.doubts += [_finding(kind, sample.mask, words) for kind, words in _doubts(mask, labels)]
        if mask.max() > 1 and could_be_labels(mask):
            sample.meaning_of_255 = "no label" if has_unlabelled(mask) else "either"
        if objects := count_objects(foreground):
            sample.size = size_class(np.count_nonzero(foreground) / np.count_nonzero(labels <= 1))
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


def _finding(kind: str, path: Path | None, words: str) -> Finding:
    return Finding(kind, [str(path)], f"{path} {words}")


def _doubts(mask: np.ndarray, labels: np.ndarray) -> Iterator[tuple[str, str]]:
    if (labels == 1).all():
        yield "full mask", "is all foreground. It may be a blank page, or have no label."
    elif looks_inverted(labels):
        yield "object on the border", "may be inverted: its foreground surrounds its background."
    if has_classes(mask):
        yield "dim region", "has a region that is nearly black, as a class's number would be. It is read as background."
    if (share := np.mean((mask > 32) & (mask < 224))) > 0.25:
        yield "grey mask", f"is {share:.0%} grey, as a photo or a map would be. What is above 128 is its foreground."


def _doubts_on_255(samples: list[_Sample]) -> Iterator[Finding]:
    """Masks of 0 and 255 in a folder where others use 255 for "no label"."""
    if any(sample.meaning_of_255 == "no label" for sample in samples):
        for sample in samples:
            if sample.meaning_of_255 == "either":
                meaning = "no label" if sample.ignore_255 else "the object"
                words = f"has 255, which is read as {meaning} here. In other masks of its folder it is no label."
                yield _finding("ambiguous 255", sample.mask, words)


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
