"""The registered metric."""

from mmwxsod.evaluation.saliency_metric import SaliencyMetric

__all__ = ["SaliencyMetric"]
