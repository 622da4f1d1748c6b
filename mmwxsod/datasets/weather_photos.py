"""Real photos that have a weather label and perhaps a mask."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mmseg.registry import DATASETS

from mmwxsod.curation.repeats import fingerprint, group_repeats
from mmwxsod.datasets.base import SaliencyDataset
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import read_image
from mmwxsod.utils.folders import images_by_stem, list_images, match_stems, normal_stem
from mmwxsod.utils.mask_folders import survey_masks


@DATASETS.register_module()
class WeatherPhotoDataset(SaliencyDataset):
    """Reads a folder of photos for each weather. The saliency losses and scores leave out those that have no mask.

    Collections from the web repeat photos under other names. Each counts once, so none is on both sides of a hold-out.

    Args:
        data_root: The folder that the others are relative to.
        data_prefix: Maps weathers to folders, as in `dict(rain='rainy')`.
        masks: A folder with masks for some of the photos, by stem, such as `tools/label_photos.py` writes.
        **kwargs: `pipeline`, `hold_out`, `subset` and `weathers`, which `SaliencyDataset` explains.
    """

    def __init__(self, data_root: str, data_prefix: dict[str, str], masks: str | None = None, **kwargs: Any) -> None:
        self.masks = None if masks is None else Path(data_root, masks)
        super().__init__(data_root=data_root, data_prefix=data_prefix, **kwargs)

    def list_samples(self) -> list[dict[str, Any]]:
        if unknown := set(self.data_prefix) - set(self.weathers):
            raise MMWXSODError(f"There is no weather {name_some(unknown)}. They are {', '.join(self.weathers)}.")
        photos = [(path, weather) for weather, folder in self.data_prefix.items() for path in list_images(folder)]
        masks, ignore_255 = {}, False
        if self.masks:
            found = match_stems({normal_stem(path): path for path, _ in photos}, images_by_stem(self.masks))
            masks, ignore_255 = {stem: str(path) for stem, path in found.items()}, survey_masks(self.masks)
        stems = Counter(normal_stem(path) for path, _ in photos)
        if shared := [stem for stem in masks if stems[stem] > 1]:
            raise MMWXSODError(f"Several photos are called {name_some(shared)}, so {self.masks} is ambiguous.")
        with ThreadPoolExecutor() as pool:
            prints = list(pool.map(lambda photo: fingerprint(read_image(photo[0]), None), photos))
        return [
            dict(
                scene=path.stem,
                img_path=str(path),
                seg_map_path=masks.get(normal_stem(path)),
                weather=weather,
                ignore_255=ignore_255,
            )
            for path, weather in (photos[group[0]] for group in group_repeats(prints))
        ]
