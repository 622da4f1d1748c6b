"""The report's pictures: methods side by side (the paper's Figures 7 and 8), and the worst cases (Figure 14)."""

import base64
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mmwxsod.benchmark.comparison import Comparison
from mmwxsod.benchmark.glossary import group_name
from mmwxsod.benchmark.results import MeanResult
from mmwxsod.images import encode_image, image_size, read_image, read_labels, read_map, resize_image
from mmwxsod.taxonomy import split_stem
from mmwxsod.utils.folders import images_by_stem, match_stems, normal_stem
from mmwxsod.utils.mask_folders import survey_masks

EXAMPLES = 8  # At least; every weather has one.
WORST = 6
_SIDE = 240
_LABEL_GREYS = np.array([0, 255] + [128] * 254, np.uint8)  # A pixel with no label is grey.


@dataclass(frozen=True)
class Strip:
    """One image's pictures as data URIs: its photo if there is one, its mask, and each method's map with its S."""

    name: str
    photo: str | None
    mask: str
    maps: dict[str, tuple[str, float]]

    @property
    def weather(self) -> str:
        return group_name(split_stem(self.name)[1] or "")


class Pictures:
    """Reads a comparison's images by their index, each in its mask's shape and at most `side` pixels long."""

    def __init__(self, comparison: Comparison) -> None:
        self.methods = list(comparison.entries)
        self.names = comparison.results[comparison.first].names
        pairs = {method: entry.pairs() for method, entry in comparison.entries.items()}
        self._masks = [mask for mask, _ in pairs[comparison.first]]
        self._ignore_255 = survey_masks(comparison.split.masks)
        self._maps = {method: [prediction for _, prediction in each] for method, each in pairs.items()}
        photos = images_by_stem(comparison.split.photos) if comparison.split.photos else {}
        self._photos = match_stems({normal_stem(mask): mask for mask in self._masks}, photos)

    def photo(self, index: int, side: int = _SIDE) -> np.ndarray | None:
        path = self._photos.get(normal_stem(self._masks[index]))
        return self._fitted(read_image(path), index, side) if path else None

    def mask(self, index: int, side: int = _SIDE) -> np.ndarray:
        return self._fitted(_LABEL_GREYS[read_labels(self._masks[index], self._ignore_255)], index, side)

    def map(self, method: str, index: int, side: int = _SIDE) -> np.ndarray:
        return self._fitted(read_map(self._maps[method][index]), index, side)

    def _fitted(self, image: np.ndarray, index: int, side: int) -> np.ndarray:
        size = image_size(self._masks[index])
        height, width = (max(1, round(length * min(1, side / max(size)))) for length in size)
        return resize_image(image, (height, width))


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def pick_examples(names: list[str], s: np.ndarray, least: int = EXAMPLES) -> list[int]:
    """Images at evenly spaced ranks of S within each weather, so that the grid flatters nobody."""
    ranked = defaultdict(list)
    for index in np.argsort(-s, kind="stable").tolist():
        ranked[split_stem(names[index])[1]].append(index)
    each = -(-least // len(ranked))
    picks = (
        group[len(group) * (2 * step + 1) // (2 * each)]
        for _, group in sorted(ranked.items(), key=str)
        for step in range(each)
    )
    return list(dict.fromkeys(picks))


def make_strips(comparison: Comparison, pictures: Pictures) -> tuple[list[Strip], dict[str, list[Strip]]]:
    """The side-by-side grid, and each method's images of lowest S. Of several runs, the first one's maps are shown."""
    results = {m: r.runs[0] if isinstance(r, MeanResult) else r for m, r in comparison.results.items()}
    s = {method: result.per_image["s"] for method, result in results.items()}
    examples = pick_examples(pictures.names, np.mean(list(s.values()), axis=0))
    worst = {method: np.argsort(values, kind="stable")[:WORST].tolist() for method, values in s.items()}

    def strip(index: int, *methods: str) -> Strip:
        photo = pictures.photo(index)
        maps = {method: (_jpeg(pictures.map(method, index)), float(s[method][index])) for method in methods}
        return Strip(pictures.names[index], None if photo is None else _jpeg(photo), _jpeg(pictures.mask(index)), maps)

    return [strip(index, *s) for index in examples], {m: [strip(index, m) for index in worst[m]] for m in worst}


def _jpeg(image: np.ndarray) -> str:
    return data_uri(encode_image(image, ".jpg"), "jpeg")
