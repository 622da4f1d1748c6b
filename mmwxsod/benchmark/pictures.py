"""The report's pictures: methods side by side (the paper's Figures 7 and 8), and the worst cases (Figure 14)."""

import base64
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmwxsod.benchmark.comparison import Comparison
from mmwxsod.images import encode_image, image_size, read_image, read_map, read_mask, resize_image
from mmwxsod.taxonomy import split_stem
from mmwxsod.utils.folders import images_by_stem

EXAMPLES = 8  # At least; every weather has one.
WORST = 6
_SIDE = 240


@dataclass(frozen=True)
class Strip:
    """One image's pictures as data URIs: its photo if there is one, its mask, and each method's map with its S."""

    name: str
    photo: str | None
    mask: str
    maps: dict[str, tuple[str, float]]


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def pick_examples(names: list[str], s: np.ndarray) -> list[int]:
    """Images at evenly spaced ranks of S within each weather, so that the grid flatters nobody."""
    ranked = defaultdict(list)
    for index in np.argsort(-s, kind="stable").tolist():
        ranked[split_stem(names[index])[1]].append(index)
    each = -(-EXAMPLES // len(ranked))
    picks = (
        group[len(group) * (2 * step + 1) // (2 * each)]
        for _, group in sorted(ranked.items(), key=str)
        for step in range(each)
    )
    return list(dict.fromkeys(picks))


def make_strips(comparison: Comparison) -> tuple[list[Strip], dict[str, list[Strip]]]:
    """The side-by-side grid, and each method's images of lowest S."""
    names = comparison.results[comparison.first].names
    s = {method: result.per_image["s"] for method, result in comparison.results.items()}
    examples = pick_examples(names, np.mean(list(s.values()), axis=0))
    worst = {method: np.argsort(values, kind="stable")[:WORST].tolist() for method, values in s.items()}
    shown = set(examples).union(*worst.values())
    stems, mask_paths = zip(*images_by_stem(comparison.split.masks).items(), strict=True)  # In the order of `names`.
    sizes = {index: image_size(mask_paths[index]) for index in shown}

    def thumbnails(folder: Path, read: Callable[[Path], np.ndarray], indices: set[int]) -> dict[int, str]:
        paths = images_by_stem(folder)
        return {
            index: _thumbnail(read(paths[stems[index]]), sizes[index]) for index in indices if stems[index] in paths
        }

    masks = thumbnails(comparison.split.masks, read_mask, shown)
    photos = thumbnails(comparison.split.photos, read_image, shown) if comparison.split.photos else {}
    maps = {
        method: thumbnails(e.maps, read_map, {*examples, *worst[method]}) for method, e in comparison.entries.items()
    }

    def strip(index: int, *methods: str) -> Strip:
        shown_maps = {method: (maps[method][index], float(s[method][index])) for method in methods}
        return Strip(names[index], photos.get(index), masks[index], shown_maps)

    return [strip(index, *s) for index in examples], {m: [strip(index, m) for index in worst[m]] for m in worst}


def _thumbnail(image: np.ndarray, size: tuple[int, int]) -> str:
    """In the shape of its mask, whose `size` this is."""
    height, width = (max(1, round(side * min(1, _SIDE / max(size)))) for side in size)
    return data_uri(encode_image(resize_image(image, (height, width)), ".jpg"), "jpeg")
