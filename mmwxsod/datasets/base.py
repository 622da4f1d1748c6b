"""What the datasets share: two classes, our readers, and a hold-out by scene."""

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from mmengine.dataset import BaseDataset

from mmwxsod.datasets.loading import with_our_readers
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import WEATHERS


class SaliencyDataset(BaseDataset):
    """The base of the saliency datasets. A sample has `img_path`, `seg_map_path` and its `weather` by name.

    Args:
        pipeline: The transforms. The stock loaders in it are replaced by mmwxsod's readers.
        hold_out: The share of the scenes to set aside. A scene's side depends on its name alone, so it holds whatever
            the seed, and when files are added.
        subset: `val` for those scenes, or `train` for the rest.
        weathers: The weathers that files may be named after, in lower case.
        **kwargs: As for mmengine's `BaseDataset`.
    """

    METAINFO: ClassVar = dict(classes=("background", "salient"), palette=[[120, 120, 120], [255, 60, 40]])

    def __init__(
        self,
        pipeline: Sequence[Any] = (),
        hold_out: float = 0.0,
        subset: Literal["train", "val"] = "train",
        weathers: Sequence[str] = WEATHERS,
        **kwargs: Any,
    ) -> None:
        if subset not in ("train", "val") or not 0 <= hold_out < 1:
            raise MMWXSODError(f"subset is 'train' or 'val' and hold_out is in [0, 1), not {subset!r} and {hold_out}.")
        self.hold_out, self.subset, self.weathers = hold_out, subset, tuple(weathers)
        super().__init__(pipeline=with_our_readers(pipeline), **kwargs)

    def list_samples(self) -> list[dict[str, Any]]:
        """Each has `scene`, `img_path`, `seg_map_path` and `weather`, and may have `survey_masks`'s `ignore_255`."""
        raise NotImplementedError

    def load_data_list(self) -> list[dict[str, Any]]:
        samples = self.list_samples()
        kept = [sample for sample in samples if self._is_held_out(sample["scene"]) == (self.subset == "val")]
        if not kept:
            raise MMWXSODError(f"hold_out={self.hold_out} leaves none of {len(samples)} images in '{self.subset}'.")
        return [{**sample, "seg_fields": []} for sample in kept]

    def _is_held_out(self, scene: str) -> bool:
        digest = hashlib.sha256(scene.encode(errors="surrogateescape")).digest()
        return int.from_bytes(digest[:4], "big") < self.hold_out * 2**32
