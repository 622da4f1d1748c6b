"""The two ends of a pipeline: reading the files, and packing the result."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.structures import PixelData
from mmseg.registry import TRANSFORMS
from mmseg.structures import SegDataSample

from mmwxsod.images import IGNORE_INDEX, check_sizes, read_image, read_labels

Results = dict[str, Any]


def load_image(results: Results) -> Results:
    image = cv2.cvtColor(read_image(results["img_path"]), cv2.COLOR_RGB2BGR)  # mmseg's transforms expect BGR.
    return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}


def load_mask(results: Results) -> Results:
    """Adds `gt_seg_map` at the original size: 0, 1, and IGNORE_INDEX where it has no label or there is no mask."""
    path, (height, width) = results["seg_map_path"], results["ori_shape"]
    if path is None:
        mask = np.full((height, width), IGNORE_INDEX, np.uint8)
    else:
        mask = read_labels(path, results.get("ignore_255", False))
        check_sizes((height, width), mask.shape, results["img_path"], path)
    return {**results, "gt_seg_map": mask, "seg_fields": ["gt_seg_map"], "ignore_255": True}


def with_our_readers(pipeline: Any) -> Any:
    """The pipeline with the stock loaders replaced, at any depth.

    Configs must use the stock names, which mmseg's inference APIs look for. But the stock mask loader keeps 255, the
    ignore index, as the foreground, and skips the EXIF rotation that images get.
    """
    if isinstance(pipeline, list | tuple):
        return [with_our_readers(step) for step in pipeline]
    if not isinstance(pipeline, dict):
        return pipeline
    if "transforms" in pipeline:
        return {**pipeline, "transforms": with_our_readers(pipeline["transforms"])}
    return {"LoadImageFromFile": load_image, "LoadAnnotations": load_mask}.get(pipeline["type"], pipeline)


@TRANSFORMS.register_module()
class PackSaliencyInputs(BaseTransform):
    """Packs the image and its labels into a `SegDataSample`, as `PackSegInputs` does, without copying the image.

    It keeps the weather and the severity, and every array named `gt_*`, such as `GenerateEdge`'s `gt_edge_map`.

    Args:
        meta_keys: Further keys to keep as metainfo.
    """

    def __init__(self, meta_keys: Sequence[str] = ()) -> None:
        geometry = ("ori_shape", "img_shape", "pad_shape", "scale_factor", "flip", "flip_direction")
        self.meta_keys = ("img_path", "seg_map_path", *geometry, "weather", "severity", "ignore_255", *meta_keys)

    def transform(self, results: Results) -> Results:
        sample = SegDataSample(metainfo={key: results[key] for key in self.meta_keys if key in results})
        for key, value in results.items():
            if key.startswith("gt_") and isinstance(value, np.ndarray):
                label = torch.from_numpy(np.ascontiguousarray(value, None if value.dtype.kind == "f" else np.int64))
                field = PixelData(data=label[None]) if label.ndim == 2 else label
                setattr(sample, "gt_sem_seg" if key == "gt_seg_map" else key, field)
        image = torch.from_numpy(np.ascontiguousarray(results["img"])).permute(2, 0, 1)
        return {"inputs": image, "data_samples": sample}
