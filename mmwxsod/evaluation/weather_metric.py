"""The weather classifier's accuracy as an mmengine metric."""

from collections.abc import Sequence
from typing import Any

from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from mmwxsod.benchmark.confusion import accuracies, confusion_matrix
from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import weather_name


@METRICS.register_module()
class WeatherMetric(BaseMetric):
    """Gives `weather/accuracy`, and `weather/<class>` for each weather. It stands beside `IoUMetric`, or any other.

    Args:
        collect_device: How the ranks' results are gathered: `gpu` is through the process group, gloo too.
        prefix: What the scores' names start with.
        **unused: What mmseg's tools pass to every metric with `--out`.
    """

    def __init__(self, collect_device: str = "gpu", prefix: str = "weather", **unused: Any) -> None:
        super().__init__(collect_device, prefix)
        self.classes: Sequence[str] = ()

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "pred_weather_scores" not in sample:
                raise MMWXSODError("WeatherMetric needs a model of type WFANet that has a WeatherHead.")
            self.classes = sample["weather_classes"]
            self.results.append((weather_name(sample), self.classes[int(sample["pred_weather_scores"].argmax())]))

    def compute_metrics(self, results: list[tuple[str | None, str]]) -> dict[str, float]:
        counts = confusion_matrix(results, self.classes)
        if not counts.any():
            raise MMWXSODError(
                "No image has a weather label. Put AddWeather in the pipeline, and 'weather' in the meta_keys of "
                "PackSegInputs."
            )
        overall, each = accuracies(counts, self.classes)
        return {"accuracy": overall, **each}
