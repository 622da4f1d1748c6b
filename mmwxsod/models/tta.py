"""Test-time augmentation that keeps the mean of its views."""

from collections.abc import Sequence

import torch
from mmengine.structures import PixelData
from mmseg.models.segmentors import SegTTAModel
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mmwxsod.models.heads.saliency_head import two_classes
from mmwxsod.structures import saliency_of


@MODELS.register_module()
class SaliencyTTAModel(SegTTAModel):
    """Averages the probabilities of an image's views. The stock wrapper keeps only the last view's, beside its mask.

    Args:
        module: The segmentor, or its config.
        data_preprocessor: Unused, as in mmengine: the segmentor's own runs on each view.
    """

    def merge_preds(self, data_samples_list: Sequence[Sequence[SegDataSample]]) -> list[SegDataSample]:
        return [self._merge(views) for views in data_samples_list]

    @staticmethod
    def _merge(views: Sequence[SegDataSample]) -> SegDataSample:
        merged = views[0]
        saliency = torch.stack([saliency_of(view.seg_logits.data) for view in views]).mean(0)
        merged.seg_logits = PixelData(data=two_classes(saliency.logit(1e-7)[None, None])[0])
        merged.pred_sem_seg = PixelData(data=(saliency > 0.5).long()[None])
        for key in ("pred_weather_scores", "pred_severity"):
            if key in merged:
                merged.set_field(torch.stack([view.get(key) for view in views]).mean(0), key)
        return merged
