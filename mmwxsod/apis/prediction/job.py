"""Predicting on files and cameras, into a folder."""

import errno
import hashlib
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from mmwxsod import __version__
from mmwxsod.apis.prediction.claims import Claims
from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.journal import Entry, Journal, Record
from mmwxsod.apis.prediction.tasks import Source, Task, find_sources, plan
from mmwxsod.apis.prediction.video.camera import Camera, until_interrupted
from mmwxsod.apis.prediction.video.footage import Overview
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import UNREADABLE_SUFFIXES, encode_image, read_alpha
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
    empty: list[str] = field(default_factory=list)  # inputs in which nothing was found; they count as written


class Job:
    """Planning loads no model, so a wrong path is named at once. Under torchrun, it takes this rank's share.

    With `lossless`, videos become PNG frames in a MOV file.
    """

    def __init__(
        self,
        inputs: Iterable[PathLike],
        out: PathLike,
        format: Format = Format(),  # noqa: B008
        *,
        lossless: bool = False,
    ) -> None:
        self.out, self.format = Path(out).absolute(), format
        if self.out.exists() and not self.out.is_dir():
            raise MMWXSODError(f"{out} is a file, and the output must be a folder.")
        launcher = os.environ if "LOCAL_RANK" in os.environ else {}  # A cluster may set RANK for a lone process.
        self.rank, ranks = int(launcher.get("RANK", 0)), int(launcher.get("WORLD_SIZE", 1))
        self._share = slice(self.rank, None, ranks)
        self._video_suffix = ".mov" if lossless else ".webm" if format.name == "cutout" else ".mp4"
        sources = find_sources(inputs, self.out)
        self._sources = [source for source in sources if source.suffix not in UNREADABLE_SUFFIXES]
        self._unreadable = [source for source in sources if source.suffix in UNREADABLE_SUFFIXES]
        self._journal = Journal(self.out)

    @cached_property
    def tasks(self) -> list[Task]:
        """This rank's files and their results' names. `run` settles them, as another run may take a name first."""
        owners = Claims(self.out, self._journal.read()).owners
        return plan(self._sources, self.out, owners, self._video_suffix)[self._share]

    def run(self, predictor: "Predictor", resume: bool = False) -> JobSummary:
        """With `resume`, skip results that came from the same file, weights and format."""
        with self._writing(self._sources, predictor, resume) as tasks:
            renamed = [task.output for task in self.tasks if task.renamed]
            summary = JobSummary(skipped=len(self.tasks) - len(tasks), renamed=renamed)
            for source in self._unreadable[self._share]:
                advice = f"{source.suffix} files are not supported. Export it as JPEG, PNG or TIFF"
                summary.failures.append(f"Cannot read {source.path}: {advice}.")
            self._photos(predictor, [task for task in tasks if not task.is_video], summary)
            for task in filter(lambda task: task.is_video, tasks):
                self._journal.flush()
                with _counted(summary, task):
                    self._add(self._video(predictor, task), summary)
        return summary

    def record(self, predictor: "Predictor", camera: int, frames: int | None = None) -> Path:
        """Record from a camera until Ctrl-C, or for that many frames. Returns the new file."""
        from mmwxsod.apis.prediction.video.clips import write_clip  # PyAV is slow to import.

        source, stem = Camera(camera), time.strftime(f"camera{camera}-%Y%m%d-%H%M%S")
        self._refuse_crop(source.name)
        names = (f"{stem}{f'-{number}' if number > 1 else ''}{self._video_suffix}" for number in count(1))
        task = Task(source.name, next(name for name in names if not (self.out / name).exists()), None, False)
        shown = self._progress(islice(source, frames), "Recording until Ctrl-C", frames)
        with self._writing([], predictor), until_interrupted(shown) as seen:
            # One frame at a time: reading ahead would only make each older.
            predicted = ((frame, predictor(frame.pixels)) for frame in seen)
            overview = write_clip(self.out / task.output, predicted, self.format, source.display)
            self._journal.add(self._record(predictor, task, overview))
        return self.out / task.output

    @contextmanager
    def _writing(self, sources: list[Source], predictor: "Predictor", resume: bool = False) -> Iterator[list[Task]]:
        """Name the results and hold those names against other runs. Yields the tasks that are still to do."""
        paths = [source.path for source in sources] or uuid.uuid4()  # The ranks of one job come to the same hash.
        job = _hash(self.format.name, self.format.color, self._video_suffix, self._share.step, paths)
        self.out.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            with self._journal.lock:
                claims = Claims(self.out, entries := self._journal.read())
                tasks = plan(sources, self.out, claims.owners, self._video_suffix)
                stack.enter_context(claims.claim(tasks, job, self.rank, self._journal.lock))
                self.tasks = tasks[self._share]
                left = self._unfinished(predictor, entries, resume)
            del claims, entries, tasks
            stack.callback(self._journal.flush)
            yield left

    def _unfinished(self, predictor: "Predictor", entries: list[Entry], resume: bool) -> list[Task]:
        """The tasks to do. Their old records go now, so that no result ever has two, or another's."""
        by_source = {task.source: task for task in self.tasks}
        by_output: dict[str | None, Task] = {task.output: task for task in self.tasks}
        left, kept = dict(by_source), []
        for entry in entries:
            task = by_output.get(entry.output) or by_source.get(entry.input)
            if not task:
                kept.append(entry)
            elif entry.output and not (self.out / entry.output).is_file():
                continue
            elif entry.output not in (None, task.output):  # the same input's, under a name that this job leaves alone
                kept.append(entry)
            elif resume and task.source in left and entry.digest == self._digest(predictor, task):
                kept.append(entry)
                del left[task.source]
        self._journal.rewrite(kept)
        return list(left.values())

    def _photos(self, predictor: "Predictor", tasks: list[Task], summary: JobSummary) -> None:
        def write(index: int, prediction: "Prediction", photo: np.ndarray | None) -> Record:
            task, path = tasks[index], self.out / tasks[index].output
            alpha = None if photo is None else read_alpha(task.source)
            if (picture := self.format.draw(predictor, prediction, photo, alpha)) is None:
                path.unlink(missing_ok=True)  # this photo's earlier result, whose record has gone
                return self._record(predictor, task, prediction) | {"output": None}
            write_bytes(path, signed_png(encode_image(picture, ".png")))
            return self._record(predictor, task, prediction)

        futures = predictor.map(write, [task.source for task in tasks], self.format.needs_photo)
        for future, task in zip(self._progress(futures, "Predicting", len(tasks)) if tasks else (), tasks, strict=True):
            with _counted(summary, task):
                self._add(future.result(), summary)

    def _video(self, predictor: "Predictor", task: Task) -> Record:
        from mmwxsod.apis.prediction.video.clips import predict_frames, write_clip  # PyAV is slow to import.
        from mmwxsod.apis.prediction.video.reader import open_video

        self._refuse_crop(task.source)
        with open_video(task.source) as video:
            predicted = self._progress(predict_frames(predictor, video), Path(task.source).name, len(video))
            overview = write_clip(self.out / task.output, predicted, self.format, video.display, task.source)
            video.check_complete()
        return self._record(predictor, task, overview)

    def _refuse_crop(self, name: str) -> None:
        if self.format.name == "crop":
            raise MMWXSODError(f"{name} cannot be cropped: a video's frames all have one size. Use the format cutout.")

    def _add(self, record: Record, summary: JobSummary) -> None:
        self._journal.add(record)
        summary.written += 1
        if not record["box"]:
            summary.empty.append(record["input"])

    def _record(self, predictor: "Predictor", task: Task, seen: "Prediction | Overview") -> Record:
        scores = seen.weather_scores
        return {
            "input": task.source,
            "output": task.output,
            "format": self.format.name,
            "height": seen.size[0],
            "width": seen.size[1],
            "box": seen.box,
            "area": round(seen.area, 6),
            "weather": seen.weather,
            "weather_scores": scores and {name: round(score, 4) for name, score in scores.items()},
            "severity": seen.severity and round(seen.severity, 4),
            "digest": self._digest(predictor, task),
        } | ({"frames": seen.frames} if isinstance(seen, Overview) else {})

    def _digest(self, predictor: "Predictor", task: Task) -> str:
        """Of all that decides a result."""
        return _hash(__version__, predictor.identity, self.format.name, self.format.color, task.output, task.stamp)

    def _progress(self, items: Iterable[Any], title: str, total: int | None) -> Iterable[Any]:
        return tqdm(items, title, total, unit="", disable=True if self.rank else None)


def _hash(*causes: object) -> str:
    return hashlib.blake2s(ascii(causes).encode(), digest_size=8).hexdigest()


@contextmanager
def _counted(summary: JobSummary, task: Task) -> Iterator[None]:
    """One bad input stops no other, whatever it makes a decoder raise. A disk with no room stops all."""
    try:
        yield
    except Exception as error:
        if getattr(error.__cause__, "errno", None) in _NO_ROOM:
            raise
        message = str(error) if isinstance(error, MMWXSODError) else f"{type(error).__name__}: {error}"
        summary.failures.append(message if task.source in message else f"{task.source}: {message}")
