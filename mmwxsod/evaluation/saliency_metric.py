"""The benchmark's measures as an mmengine metric."""

import json
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmseg.registry import METRICS

from mmwxsod.benchmark.measures import Measures, measure
from mmwxsod.benchmark.summary import GroupedSummary
from mmwxsod.benchmark.tables import Table
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import write_image
from mmwxsod.runtime.transfer import PendingCopy, to_host
from mmwxsod.structures import saliency_of
from mmwxsod.taxonomy import NO_WEATHER, WEATHERS
from mmwxsod.utils.files import refuse_overwrite, write_text


class ImageResult(NamedTuple):
    """One per image, so that mmengine can drop the repeats that pad a distributed sampler."""

    measures: Measures | None  # None for a photo with no mask
    weather: int
    predicted_weather: int


@METRICS.register_module()
class SaliencyMetric(BaseMetric):
    """MAE, S, F, E and weather accuracy, at each image's original size.

    It returns the overall scores, and `<weather>/s` and `<weather>/mae`. `report` then holds every score per weather,
    the curves and the weather confusion matrix, and is also written to `report_file`. `output_dir` gets the maps.
    """

    def __init__(
        self,
        output_dir: str | None = None,
        report_file: str | None = None,
        weighted_f: bool = False,
        collect_device: str = "gpu",  # Through the process group, gloo too; "cpu" needs a disk that all nodes share.
        prefix: str | None = None,
        keep_results: bool = False,  # mmseg's tools/test.py passes it with --out.
    ) -> None:
        super().__init__(collect_device, prefix or "saliency")  # Without a prefix it logs a warning.
        self.prefix, self.output_dir, self.report_file, self.weighted_f = prefix, output_dir, report_file, weighted_f
        self.report: dict[str, Any] = {}
        self._pool = ThreadPoolExecutor(1)
        self._pending: Future[list[ImageResult]] | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        """Queue the batch. It is copied from the GPU and measured while the next one runs."""
        maps = [saliency_of(sample["seg_logits"]["data"]).flatten() for sample in data_samples]
        outputs = {"levels": torch.cat(maps).mul_(255).round_().byte(), "weather": torch.full((len(maps),), NO_WEATHER)}
        if "pred_weather_scores" in data_samples[0]:
            outputs["weather"] = torch.stack([sample["pred_weather_scores"] for sample in data_samples]).argmax(1)
        pending_copy = to_host(outputs)
        self._collect()
        self._pending = self._pool.submit(self._measure, data_samples, [len(x) for x in maps], pending_copy)

    def evaluate(self, size: int) -> dict[str, float]:
        self._collect()
        return super().evaluate(size)

    def compute_metrics(self, results: Sequence[ImageResult]) -> dict[str, float]:
        summary, confusion = GroupedSummary(), np.zeros((len(WEATHERS), len(WEATHERS)), int)  # true by predicted
        for measures, weather, predicted in results:
            if measures is not None:
                summary.add(measures, None if weather == NO_WEATHER else WEATHERS[weather])
            if NO_WEATHER not in (weather, predicted):
                confusion[weather, predicted] += 1
        report: dict[str, Any] = {"all": {}, "by_weather": {}}
        if any(measures is not None for measures, *_ in results):
            report = {
                **summary.scores(),
                "curves": {key: curve.tolist() for key, curve in summary.all.curves().items()},
            }
        if confusion.any():
            report["confusion"] = confusion.tolist()
            report["all"]["weather_accuracy"] = float(confusion.trace() / confusion.sum())
            for label in np.flatnonzero(confusion.any(1)):
                accuracy = float(confusion[label, label] / confusion[label].sum())
                report["by_weather"].setdefault(WEATHERS[label], {})["weather_accuracy"] = accuracy

        self.report = report
        if self.report_file:
            write_text(self.report_file, json.dumps(report))
        table = Table({"all": report["all"], **report["by_weather"]}, label="Weather", ranked=False)
        print_log(f"Scores\n{table.text()}", "current")
        return {key: value for key, value in report["all"].items() if key != "n"} | {
            f"{weather}/{key}": scores[key]
            for weather, scores in report["by_weather"].items()
            for key in ("s", "mae")
            if key in scores
        }

    def _collect(self) -> None:
        pending, self._pending = self._pending, None
        if pending is not None:
            self.results += pending.result()

    def _measure(
        self, samples: Sequence[dict[str, Any]], sizes: list[int], pending_copy: PendingCopy
    ) -> list[ImageResult]:
        outputs, records = pending_copy(), []
        maps, predicted = outputs["levels"].split(sizes), outputs["weather"].tolist()
        for sample, flat, weather in zip(samples, maps, predicted, strict=True):
            levels = flat.view(sample["seg_logits"]["data"].shape[1:]).numpy()
            if self.output_dir:
                self._save(sample, levels, Path(self.output_dir))
            measures = None
            if "gt_sem_seg" in sample and sample.get("seg_map_path", "") is not None:
                mask = sample["gt_sem_seg"]["data"][0].byte().cpu().numpy()
                if mask.shape != levels.shape:
                    raise MMWXSODError(
                        f"The mask of {sample.get('img_path')} is not at its original size. In the test pipeline, put "
                        "LoadAnnotations after the resizing."
                    )
                measures = measure(levels, mask, self.weighted_f)
            records.append(ImageResult(measures, sample.get("weather", NO_WEATHER), weather))
        return records

    @staticmethod
    def _save(sample: dict[str, Any], levels: np.ndarray, folder: Path) -> None:
        sources = [Path(sample[key]) for key in ("img_path", "seg_map_path") if sample.get(key)]
        refuse_overwrite(folder, *(source.parent for source in sources))
        write_image(folder / f"{sources[0].stem}.png", levels)
