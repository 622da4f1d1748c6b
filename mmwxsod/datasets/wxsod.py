"""WXSOD, and any other pair of image and mask folders."""

import difflib
from pathlib import Path
from typing import Any

from mmseg.registry import DATASETS

from mmwxsod.datasets.base import SaliencyDataset
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import SPLITS, split_stem
from mmwxsod.utils.folders import pair_by_stem, wxsod_root
from mmwxsod.utils.mask_folders import survey_masks


@DATASETS.register_module()
class WXSODDataset(SaliencyDataset):
    """Reads a split of WXSOD, or any two folders of images and masks that pair by stem.

    The weather is the end of the stem. Files in WXSOD's splits must name one, and others may.

    Args:
        data_root: The folder that holds the splits, or that `data_prefix` is relative to.
        split: `train_sys`, `test_sys` or `test_real`.
        data_prefix: `dict(img_path=..., seg_map_path=...)`, in place of a split.
        **kwargs: `pipeline`, `hold_out`, `subset` and `weathers`, which `SaliencyDataset` explains.
    """

    def __init__(
        self, data_root: str = "", split: str | None = None, data_prefix: dict[str, str] | None = None, **kwargs: Any
    ) -> None:
        if set(data_prefix or ()) != {"img_path", "seg_map_path"} and (data_prefix or split not in SPLITS):
            raise MMWXSODError(
                f"WXSODDataset needs a split ({', '.join(SPLITS)}) or data_prefix=dict(img_path=..., "
                f"seg_map_path=...), but has split={split!r} and data_prefix={data_prefix}."
            )
        self.split = split
        super().__init__(data_root=str(data_root), data_prefix=data_prefix or {}, **kwargs)

    def list_samples(self) -> list[dict[str, Any]]:
        if self.data_prefix:
            images, masks = Path(self.data_prefix["img_path"]), Path(self.data_prefix["seg_map_path"])
        else:
            images, masks = (wxsod_root(self.data_root) / str(self.split) / name for name in ("input", "gt"))
        samples = []
        for image, mask in pair_by_stem(images, masks):
            scene, weather = split_stem(image.stem, self.weathers)
            if weather is None and images.parent.name in SPLITS:
                close = difflib.get_close_matches(image.stem.rpartition("_")[2], self.weathers, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"The weathers are {', '.join(self.weathers)}."
                raise MMWXSODError(f"{image} is not named <scene>_<weather>. {hint}")
            samples.append(dict(scene=scene, img_path=str(image), seg_map_path=str(mask), weather=weather))
        ignore_255 = survey_masks(masks)
        return [{**sample, "ignore_255": ignore_255} for sample in samples]
