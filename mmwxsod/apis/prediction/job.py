"""Predicting on files and cameras, into a folder."""

import errno
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.journal import Journal, Record
from mmwxsod.apis.prediction.tasks import Task, plan
from mmwxsod.apis.prediction.video import MeanWeather, Video, in_real_time, until_interrupted, write_video
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import encode_image, read_alpha
from mmwxsod.utils.files import PathLike, write_bytes
from mmwxsod.utils.signature import signed_png

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction, Predictor

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass
class JobSummary:
    """How many of this rank's files were written, skipped or failed."""

    written: int = 0
    skipped: int = 0
    renamed: list[str] = field(default_factory=list)  # results that could not take their input's stem
    failures: list[str] = field(default_factory=list)  # a message for each input that gave no whole result


class Job:
    """Planning loads no torch, so a wrong path is named at once. Under torchrun, it takes this rank's share."""

    def __init__(self, inputs: Iterable[PathLike], out: PathLike, format: Format = Format()) -> None:  # noqa: B008
        self.out, self.format = Path(out).absolute(), format
        if self.out.exists() and not self.out.is_dir():
            raise MMWXSODError(f"{out} is a file, and the output must be a folder.")
        launcher = os.environ if "LOCAL_RANK" in os.environ else {}  # A cluster may set RANK for a lone process.
        self.rank, ranks = int(launcher.get("RANK", 0)), int(launcher.get("WORLD_SIZE", 1))
        self.tasks = plan(inputs, self.out)[self.rank :: ranks]
        self._journal = Journal(self.out)

    def run(self, predictor: "Predictor", resume: bool = False) -> JobSummary:
        """With `resume`, skip results that came from the same file, weights and format."""
        summary = JobSummary(renamed=[task.output for task in self.tasks if task.renamed])
        with self._journal.writing(task.output.rpartition("/")[0] for task in self.tasks):
            tasks = self._unfinished(predictor, resume)
            summary.skipped = len(self.tasks) - len(tasks)
            self._photos(predictor, [task for task in tasks if not task.is_video], summary)
            for task in filter(lambda task: task.is_video, tasks):
                with _counted(summary, task):
                    self._video(predictor, task)
        return summary

    def record(self, predictor: "Predictor", camera: int, frames: int | None = None) -> Path:
        """Record from a camera until Ctrl-C, or for that many frames. Returns the new file."""
        video, weather = self._open(camera), MeanWeather()
        task = Task(video.name, time.strftime(f"camera{camera}-%Y%m%d-%H%M%S.mp4"), None, False)
        # One frame at a time: reading ahead would only make each older.
        shown = self._progress(islice(video, frames), "Recording until Ctrl-C", frames)
        with self._journal.writing([]), until_interrupted(shown) as seen:
            pictures = (self.format.render(weather.add(predictor(frame)).saliency, frame) for frame in seen)
            write_video(self.out / task.output, in_real_time(pictures, video.rate), video.rate)
            self._journal.add({**self._record(predictor, task, weather), "frames": weather.frames})
        return self.out / task.output

    def _unfinished(self, predictor: "Predictor", resume: bool) -> list[Task]:
        """The tasks to do. Their old records go now, so that no result ever has two, or another's."""
        left = {task.source: task for task in self.tasks}
        outputs = {task.output for task in self.tasks}
        sources = set(left)

        def is_kept(record: Record) -> bool:
            task = left.get(record["input"]) if resume else None
            if task and record.get("digest") == self._digest(predictor, task) and (self.out / task.output).is_file():
                del left[task.source]
                return True
            return record["input"] not in sources and record["output"] not in outputs

        self._journal.keep_only(is_kept)
        return list(left.values())

    def _photos(self, predictor: "Predictor", tasks: list[Task], summary: JobSummary) -> None:
        def write(index: int, prediction: "Prediction", photo: np.ndarray | None) -> Record:
            alpha = None if photo is None else read_alpha(tasks[index].source)
            picture = self.format.draw(predictor, prediction, photo, alpha)
            write_bytes(f"{self.out}/{tasks[index].output}", signed_png(encode_image(picture, ".png")))
            return self._record(predictor, tasks[index], prediction)

        futures = predictor.map(write, [task.source for task in tasks], self.format.needs_photo)
        for future, task in zip(self._progress(futures, "Predicting", len(tasks)) if tasks else (), tasks, strict=True):
            with _counted(summary, task):
                self._journal.add(future.result())

    def _video(self, predictor: "Predictor", task: Task) -> None:
        def render(_: int, prediction: "Prediction", frame: np.ndarray | None) -> tuple["Prediction", np.ndarray]:
            return prediction, self.format.render(replace(prediction).saliency, frame)  # Only the copy holds that map.

        def pictures() -> Iterator[np.ndarray]:
            for future in self._progress(predictor.map(render, video), Path(task.source).name, len(video)):
                prediction, picture = future.result()
                weather.add(prediction)
                yield picture

        self._journal.flush()
        video, weather = self._open(task.source), MeanWeather()
        write_video(self.out / task.output, pictures(), video.rate)
        video.check_complete()
        self._journal.add({**self._record(predictor, task, weather), "frames": weather.frames})

    def _open(self, source: str | int) -> Video:
        video = Video(source)
        if self.format.name == "cutout":
            raise MMWXSODError(f"{video.name} cannot become a cutout: MP4 has no transparency. Use the format color.")
        return video

    def _record(self, predictor: "Predictor", task: Task, seen: "Prediction | MeanWeather") -> Record:
        scores = seen.weather_scores
        return {
            "input": task.source,
            "output": task.output,
            "format": self.format.name,
            "height": seen.size[0],
            "width": seen.size[1],
            "weather": seen.weather,
            "weather_scores": scores and {name: round(score, 4) for name, score in scores.items()},
            "severity": seen.severity and round(seen.severity, 4),
            "digest": self._digest(predictor, task),
        }

    def _digest(self, predictor: "Predictor", task: Task) -> str:
        """Of all that decides a result."""
        causes = (predictor.identity, self.format.name, self.format.color, task.output, task.stamp)
        return hashlib.blake2s(ascii(causes).encode(), digest_size=8).hexdigest()

    def _progress(self, items: Iterable[Any], title: str, total: int | None) -> Iterable[Any]:
        return tqdm(items, title, total, unit="", disable=True if self.rank else None)


@contextmanager
def _counted(summary: JobSummary, task: Task) -> Iterator[None]:
    """One bad input stops no other. A disk with no room stops all."""
    try:
        yield
    except MMWXSODError as error:
        if getattr(error.__cause__, "errno", None) in _NO_ROOM:
            raise
        summary.failures.append(str(error) if task.source in str(error) else f"{task.source}: {error}")
    else:
        summary.written += 1
