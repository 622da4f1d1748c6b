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

from mmwxsod.benchmark.confusion import accuracies, confusion_matrix
from mmwxsod.benchmark.measures import Measures, measure_labels
from mmwxsod.benchmark.summary import GroupedSummary
from mmwxsod.benchmark.tables import Table
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import IGNORE_INDEX, encode_image, labels_of
from mmwxsod.runtime.transfer import PendingCopy, to_host
from mmwxsod.structures import saliency_of
from mmwxsod.taxonomy import WEATHERS, weather_name
from mmwxsod.utils.files import refuse_overwrite, write_bytes, write_text
from mmwxsod.utils.signature import is_signed, signed_png


class ImageResult(NamedTuple):
    """One per image, so that mmengine can drop the repeats that pad a distributed sampler."""

    measures: Measures | None  # None for a photo with no mask, or no labelled pixel
    weather: str | None
    predicted_weather: str | None


@METRICS.register_module()
class SaliencyMetric(BaseMetric):
    """Scores MAE, S, F, E and the weather accuracy, at each image's original size.

    It returns the overall scores, and `<weather>/s` and `<weather>/mae`. Its `report` then holds every score for each
    weather, the curves and the weather's confusion matrix.

    Args:
        output_dir: A folder for the maps. No file is replaced there but the maps of an earlier test.
        report_file: Where to write the report as JSON.
        weighted_f: Add weighted F, which is much slower.
        collect_device: How the ranks' results are gathered: `gpu` is through the process group, gloo too, and `cpu`
            needs a disk that all nodes share.
        prefix: What the scores' names start with.
        keep_results: Unused. mmseg's tools/test.py passes it with `--out`.
    """

    def __init__(
        self,
        output_dir: str | None = None,
        report_file: str | None = None,
        weighted_f: bool = False,
        collect_device: str = "gpu",
        prefix: str | None = None,
        keep_results: bool = False,
    ) -> None:
        super().__init__(collect_device, prefix or "saliency")  # Without a prefix it logs a warning.
        self.prefix, self.output_dir, self.report_file, self.weighted_f = prefix, output_dir, report_file, weighted_f
        self.report: dict[str, Any] = {}
        self.classes: Sequence[str] = ()
        self._pool = ThreadPoolExecutor(1)
        self._pending: Future[list[ImageResult]] | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        """Queue the batch. It is copied from the GPU and measured while the next one runs."""
        maps = [saliency_of(sample["seg_logits"]["data"]).flatten() for sample in data_samples]
        joined, sizes = torch.cat(maps), [len(x) for x in maps]
        outputs = {"has_nan": joined.sum().isnan(), "levels": joined.mul_(255).round_().byte()}
        if "pred_weather_scores" in data_samples[0]:
            self.classes = data_samples[0].get("weather_classes", WEATHERS)
            outputs["weather"] = torch.stack([sample["pred_weather_scores"] for sample in data_samples])
        pending_copy = to_host(outputs)
        self._collect()
        self._pending = self._pool.submit(self._measure, data_samples, sizes, pending_copy)

    def evaluate(self, size: int) -> dict[str, float]:
        self._collect()
        return super().evaluate(size)

    def compute_metrics(self, results: Sequence[ImageResult]) -> dict[str, float]:
        summary, confusion = GroupedSummary(), confusion_matrix((result[1:] for result in results), self.classes)
        for measures, weather, _ in results:
            if measures is not None:
                summary.add(measures, weather)
        report: dict[str, Any] = {"all": {}, "by_weather": {}}
        if any(measures is not None for measures, *_ in results):
            report = {
                **summary.scores(),
                "curves": {key: curve.tolist() for key, curve in summary.all.curves().items()},
            }
        if confusion.any():
            report |= {"weathers": list(self.classes), "confusion": confusion.tolist()}
            report["all"]["weather_accuracy"], each = accuracies(confusion, self.classes)
            for name, accuracy in each.items():
                report["by_weather"].setdefault(name, {})["weather_accuracy"] = accuracy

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
        if outputs["has_nan"] or ("weather" in outputs and outputs["weather"].isnan().any()):
            raise MMWXSODError(
                f"The model's output is not a number, in the batch of {name_some(s.get('img_path') for s in samples)}. "
                "If its weights are sound, try --fp32."
            )
        for row, (sample, flat) in enumerate(zip(samples, outputs["levels"].split(sizes), strict=True)):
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
                labels = labels_of(mask, sample.get("ignore_255", False))  # A stock loader leaves a mask as 0/255.
                if labels.min() != IGNORE_INDEX:
                    measures = measure_labels(levels, labels, self.weighted_f)
            predicted = self.classes[int(outputs["weather"][row].argmax())] if "weather" in outputs else None
            records.append(ImageResult(measures, weather_name(sample), predicted))
        return records

    @staticmethod
    def _save(sample: dict[str, Any], levels: np.ndarray, folder: Path) -> None:
        sources = [Path(sample[key]) for key in ("img_path", "seg_map_path") if sample.get(key)]
        refuse_overwrite(folder, *(source.parent for source in sources))
        path = folder / f"{sources[0].stem}.png"
        if path.exists() and not is_signed(path, "test"):
            raise MMWXSODError(f"{path} is not a map from an earlier test, so it is kept. Choose another output.")
        write_bytes(path, signed_png(encode_image(levels, ".png"), "test"))
