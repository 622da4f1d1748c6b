"""Building a dataset in WXSOD's layout from clean images and their masks."""

import hashlib
import json
import logging
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from mmwxsod import __version__
from mmwxsod.curation.repeats import Fingerprint, check_count, fingerprint, group_repeats
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import check_sizes, encode_image, image_size, read_image, read_mask, write_image
from mmwxsod.synthesis.plan import TEST, TRAIN, View, deal_weather, split_scenes
from mmwxsod.synthesis.weather import weather_photo
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.files import PathLike, atomic_path, remove_partials, write_bytes
from mmwxsod.utils.folders import pair_by_stem
from mmwxsod.utils.locks import locked
from mmwxsod.utils.mask_folders import survey_masks
from mmwxsod.utils.memory import spare_address_space
from mmwxsod.utils.workers import DEFAULT_WORKERS, map_files

MANIFEST = "manifest.jsonl"
MANIFEST_VERSION = 1
_UNFINISHED = ".unfinished"  # The splits grow here, so that nothing trains on half of one.
# A worker holds its photo as bytes, as floats and as bytes again, beside its fields, strips and malloc's reserve.
_BYTES_A_PIXEL, _BYTES_A_WORKER = 18, 280_000_000
_PIXELS_AT_ONCE = 200_000_000

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Scene:
    image: Path
    mask: Path
    split: str
    views: list[View]

    def files(self, view: View) -> tuple[str, str]:
        name = f"{self.image.stem}_{view.weather}"
        return f"{self.split}/input/{name}.jpg", f"{self.split}/gt/{name}.png"


def build_dataset(
    images: PathLike, masks: PathLike, out: PathLike, seed: int = 0, clean: bool = False, workers: int | None = None
) -> dict[str, Counter[str]]:
    """Write `out/{train_sys,test_sys}/{input,gt}` and a manifest, and return each split's count of each weather.

    With `clean`, the same scenes go to the same splits, once each and without weather. The same call again finishes a
    run that was stopped, as its manifest planned it. The bytes depend on the sources and `seed`, never on `workers`.

    It is quickest after `torch.set_num_threads(1)`, as the command runs it. How torch shares a photo among threads of
    its own can also change a rare pixel by one level.
    """
    out, workers = Path(out), DEFAULT_WORKERS if workers is None else workers
    pairs = pair_by_stem(images, masks)
    check_count(len(pairs), images)
    workers = min(workers, _workers_that_fit(pairs))
    ignore_255 = survey_masks(masks)
    sources, groups = _survey(pairs, workers)
    splits = split_scenes(groups, seed)
    views = deal_weather(splits, seed, clean)
    scenes = [_Scene(*pair, split, its_views) for pair, split, its_views in zip(pairs, splits, views, strict=True)]
    run = dict(version=MANIFEST_VERSION, mmwxsod=__version__, seed=seed, clean=clean, sources=sources)

    with locked(out):
        if (out / MANIFEST).exists():
            scenes = _read_manifest(out, run, scenes)
            _report_leaks(out, scenes, groups)
        else:
            _write_manifest(out, run, scenes)
        homes = {split: out if (out / split).exists() else out / _UNFINISHED for split in (TRAIN, TEST)}
        for folder in (out, *(home / split / kind for split, home in homes.items() for kind in ("input", "gt"))):
            remove_partials(folder)
        for _ in map_files(lambda each: _write(each, homes[each.split], ignore_255), scenes, workers, "Writing scenes"):
            pass
        for split, home in homes.items():
            (home / split).rename(out / split)
        if (out / _UNFINISHED).exists():
            (out / _UNFINISHED).rmdir()
    return {
        split: Counter(view.weather for scene in scenes if scene.split == split for view in scene.views)
        for split in homes
    }


def _workers_that_fit(pairs: list[tuple[Path, Path]]) -> int:
    """How many of the largest photo fit in memory. It reads only headers, so a photo too large is refused at once."""
    sizes, faults = [], []
    for path in (path for pair in pairs for path in pair):
        try:
            sizes.append((math.prod(image_size(path)), path))
        except MMWXSODError as error:
            faults.append(str(error))
    _refuse(faults)
    pixels, largest = max(sizes, key=lambda size: size[0])
    needed, spare = _BYTES_A_WORKER + _BYTES_A_PIXEL * pixels, spare_address_space()
    if needed > spare:
        raise MMWXSODError(
            f"Nothing was written. {largest} has {pixels / 1e6:.1f} megapixels and needs {needed / 1e9:.2f} GB, but "
            f"`ulimit -v` leaves {spare / 1e9:.2f} GB. Raise that limit, or shrink the photos."
        )
    return max(int(min(spare / needed, _PIXELS_AT_ONCE / pixels)), 1)


def _survey(pairs: list[tuple[Path, Path]], workers: int) -> tuple[str, list[list[int]]]:
    """Read every source before anything is written: their digest, and the repeats."""

    def read(pair: tuple[Path, Path]) -> tuple[bytes, Fingerprint] | str:
        try:
            mask, image = read_mask(pair[1]), read_image(pair[0])  # the smaller first, for a lower peak
            check_sizes(image.shape, mask.shape, *pair)
        except MMWXSODError as error:
            return str(error)
        except MemoryError:  # Decoding transparency or 16 bits can take more than painting does.
            return f"There is too little memory to read {pair[0]} and its mask."
        identity = b"".join(ascii(path.name).encode() + hashlib.sha256(path.read_bytes()).digest() for path in pair)
        return identity, fingerprint(image, mask)

    digest, prints, faults = hashlib.sha256(), [], []
    for result in map_files(read, pairs, workers, "Reading scenes"):
        if isinstance(result, str):
            faults.append(result)
        else:
            digest.update(result[0])
            prints.append(result[1])
    _refuse(faults)
    return digest.hexdigest(), group_repeats(prints)


def _refuse(faults: list[str]) -> None:
    if faults:
        lines = (f"\n  {fault.rstrip('.')}" for fault in faults)
        raise MMWXSODError(f"Nothing was written. Mend or remove these sources:{name_some(lines)}.")


def _write_manifest(out: Path, run: dict[str, object], scenes: list[_Scene]) -> None:
    if taken := [name for name in (TRAIN, TEST, _UNFINISHED) if (out / name).exists()]:
        raise MMWXSODError(f"{out} already holds {taken[0]}, with no manifest. Choose another output.")
    with atomic_path(out / MANIFEST) as partial, partial.open("w", newline="\n") as manifest:
        print(json.dumps(run), file=manifest)
        for scene in scenes:
            sources = dict(source=scene.image.name, source_mask=scene.mask.name)
            for view in scene.views:
                image, mask = scene.files(view)
                print(json.dumps(dict(image=image, mask=mask, **sources, **view._asdict())), file=manifest)


def _read_manifest(out: Path, run: dict[str, object], scenes: list[_Scene]) -> list[_Scene]:
    """`scenes` with the splits and views that the manifest gave them, since another release may plan otherwise."""
    planned = {scene.image.name: replace(scene, views=[]) for scene in scenes}
    try:
        with (out / MANIFEST).open("rb") as file:
            theirs = dict(json.loads(file.readline()))
            if differences := [key for key in run if key != "mmwxsod" and theirs.get(key) != run[key]]:
                raise MMWXSODError(
                    f"{out} holds a run that differs in: {name_some(differences)}. Choose another output."
                )
            for record in map(json.loads, file):
                scene = planned[record["source"]]
                scene.split = record["image"].partition("/")[0]
                scene.views.append(View(record["weather"], float(record["severity"]), int(record["seed"])))
                if scene.split not in (TRAIN, TEST) or record["weather"] not in WEATHERS:
                    raise ValueError(record)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise MMWXSODError(f"{out / MANIFEST} is not a manifest. Choose another output.") from error
    if lost := [name for name, scene in planned.items() if not scene.views]:
        raise MMWXSODError(f"{out / MANIFEST} has lost its lines for {name_some(lost)}. Choose another output.")
    if (release := theirs.get("mmwxsod")) != __version__:
        _log.warning(f"mmwxsod {release} planned {out}. Its plan is kept, and {__version__} paints any missing images.")
    return list(planned.values())


def _report_leaks(out: Path, scenes: list[_Scene], groups: list[list[int]]) -> None:
    """A manifest can part the repeats of a photo if its release did not find them."""
    parted = [scenes[group[0]].image.name for group in groups if len({scenes[index].split for index in group}) > 1]
    if parted:
        _log.warning(f"{out} has copies of {name_some(parted)} in both splits. A new output would keep them together.")


def _write(scene: _Scene, home: Path, ignore_255: bool) -> None:
    missing = [view for view in scene.views if not all((home / name).exists() for name in scene.files(view))]
    if not missing:
        return
    mask = encode_image(read_mask(scene.mask, ignore_255), ".png")
    photo = read_image(scene.image)
    for view in missing:
        image_name, mask_name = scene.files(view)
        write_bytes(home / mask_name, mask)
        write_image(home / image_name, weather_photo(photo, *view))
