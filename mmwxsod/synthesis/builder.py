"""Building a dataset in WXSOD's layout from clean images and their masks."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from mmwxsod import __version__
from mmwxsod.curation.repeats import Fingerprint, check_count, fingerprint, group_repeats
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import check_sizes, encode_image, read_image, read_mask, write_image
from mmwxsod.synthesis.plan import TEST, TRAIN, View, deal_weather, split_scenes
from mmwxsod.synthesis.weather import weather_photo
from mmwxsod.utils.files import PathLike, atomic_path, remove_partials, write_bytes
from mmwxsod.utils.folders import pair_by_stem
from mmwxsod.utils.locks import locked
from mmwxsod.utils.workers import DEFAULT_WORKERS, map_files

MANIFEST = "manifest.jsonl"
MANIFEST_VERSION = 1
_UNFINISHED = ".unfinished"  # The splits grow here, so that nothing trains on half of one.
_PIXELS_AT_ONCE = 50_000_000  # An effect needs about 80 bytes a pixel.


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
    run that was stopped. The bytes depend on the sources and `seed`, never on `workers`.
    """
    out, workers = Path(out), DEFAULT_WORKERS if workers is None else workers
    pairs = pair_by_stem(images, masks)
    check_count(len(pairs), images)
    sources, groups, most_pixels = _survey(pairs, workers)
    splits = split_scenes(groups, seed)
    views = deal_weather(splits, seed, clean)
    scenes = [_Scene(*pair, split, its_views) for pair, split, its_views in zip(pairs, splits, views, strict=True)]
    run = dict(version=MANIFEST_VERSION, mmwxsod=__version__, seed=seed, clean=clean, sources=sources)

    with locked(out):
        _claim(out, run, scenes)
        homes = {split: out if (out / split).exists() else out / _UNFINISHED for split in (TRAIN, TEST)}
        for folder in (out, *(home / split / kind for split, home in homes.items() for kind in ("input", "gt"))):
            remove_partials(folder)
        with one_torch_thread():
            workers = max(min(workers, _PIXELS_AT_ONCE // most_pixels), 1)
            for _ in map_files(lambda scene: _write(scene, homes[scene.split]), scenes, workers, "Writing scenes"):
                pass
        for split, home in homes.items():
            (home / split).rename(out / split)
        if (out / _UNFINISHED).exists():
            (out / _UNFINISHED).rmdir()
    return {
        split: Counter(view.weather for scene in scenes if scene.split == split for view in scene.views)
        for split in homes
    }


def _survey(pairs: list[tuple[Path, Path]], workers: int) -> tuple[str, list[list[int]], int]:
    """Read every source before anything is written: their digest, the repeats, and the largest one's pixels."""

    def read(pair: tuple[Path, Path]) -> tuple[bytes, Fingerprint, int] | str:
        try:
            image, mask = read_image(pair[0]), read_mask(pair[1])
            check_sizes(image.shape, mask.shape, *pair)
        except MMWXSODError as error:
            return str(error).rstrip(".")
        identity = b"".join(ascii(path.name).encode() + hashlib.sha256(path.read_bytes()).digest() for path in pair)
        return identity, fingerprint(image, mask), mask.size

    digest, prints, most_pixels, faults = hashlib.sha256(), [], 1, []
    for result in map_files(read, pairs, workers, "Reading scenes"):
        if isinstance(result, str):
            faults.append(f"\n  {result}")
        else:
            digest.update(result[0])
            prints.append(result[1])
            most_pixels = max(most_pixels, result[2])
    if faults:
        raise MMWXSODError(f"Nothing was written. Mend or remove these sources:{name_some(faults)}.")
    return digest.hexdigest(), group_repeats(prints), most_pixels


def _claim(out: Path, run: dict[str, object], scenes: list[_Scene]) -> None:
    """Write the manifest, or check that the one already there is this run's."""
    if (out / MANIFEST).exists():
        try:
            with (out / MANIFEST).open("rb") as file:
                theirs = dict(json.loads(file.readline()))
        except (ValueError, TypeError) as error:
            raise MMWXSODError(f"{out / MANIFEST} is not a manifest. Choose another output.") from error
        if differences := [key for key in run if theirs.get(key) != run[key]]:
            raise MMWXSODError(f"{out} holds a run that differs in: {name_some(differences)}. Choose another output.")
    elif taken := [name for name in (TRAIN, TEST, _UNFINISHED) if (out / name).exists()]:
        raise MMWXSODError(f"{out} already holds {taken[0]}, with no manifest. Choose another output.")
    else:
        with atomic_path(out / MANIFEST) as partial, partial.open("w", newline="\n") as manifest:
            print(json.dumps(run), file=manifest)
            for scene in scenes:
                sources = dict(source=scene.image.name, source_mask=scene.mask.name)
                for view in scene.views:
                    image, mask = scene.files(view)
                    print(json.dumps(dict(image=image, mask=mask, **sources, **view._asdict())), file=manifest)


def _write(scene: _Scene, home: Path) -> None:
    missing = [view for view in scene.views if not all((home / name).exists() for name in scene.files(view))]
    if not missing:
        return
    photo = read_image(scene.image)
    mask = encode_image(read_mask(scene.mask), ".png")
    for view in missing:
        image_name, mask_name = scene.files(view)
        write_bytes(home / mask_name, mask)
        write_image(home / image_name, weather_photo(photo, *view))


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """How torch shares an image among threads changes the last bit of some pixels."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
