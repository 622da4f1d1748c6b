"""Real photos that have a weather label and no mask."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mmseg.registry import DATASETS

from mmwxsod.curation.repeats import fingerprint, group_repeats
from mmwxsod.datasets.base import SaliencyDataset
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import read_image
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.folders import list_images


@DATASETS.register_module()
class WeatherPhotoDataset(SaliencyDataset):
    """`data_prefix` maps weathers to folders, as in `dict(rain='rainy')`. The saliency losses ignore these photos.

    With no target at all, a model learns from the weather loss that real fog stands out, and marks the fog as salient.
    `MarkOpenFog` supplies one.

    Collections from the web repeat photos under other names. Each counts once, so none is on both sides of a hold-out.
    """

    def list_samples(self) -> list[dict[str, Any]]:
        if unknown := set(self.data_prefix) - set(WEATHERS):
            raise MMWXSODError(f"There is no weather {name_some(unknown)}. They are {', '.join(WEATHERS)}.")
        photos = [(path, weather) for weather, folder in self.data_prefix.items() for path in list_images(folder)]
        with ThreadPoolExecutor() as pool:
            prints = list(pool.map(lambda photo: fingerprint(read_image(photo[0]), None), photos))
        return [
            dict(scene=Path(path).stem, img_path=str(path), seg_map_path=None, weather=WEATHERS.index(weather))
            for path, weather in (photos[group[0]] for group in group_repeats(prints))
        ]
