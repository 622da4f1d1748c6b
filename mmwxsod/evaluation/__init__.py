"""The registered metrics."""

from mmwxsod.evaluation.saliency_metric import SaliencyMetric
from mmwxsod.evaluation.weather_metric import WeatherMetric

__all__ = ["SaliencyMetric", "WeatherMetric"]
