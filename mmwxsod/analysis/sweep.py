"""Training and testing several configs, training sets or seeds (the paper's Tables 4 to 10).

A step's folder is named by the digest of its settings. So finished work is found again, changed settings start afresh,
and nothing is ever overwritten.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import IO, Any, NamedTuple

from mmengine.config import Config

from mmwxsod.analysis.cost import config_stem, input_size, paper_cost
from mmwxsod.analysis.sweep_plan import Step, effective, plan_tests, plan_training
from mmwxsod.apis.config import build_model
from mmwxsod.benchmark.entries import ScoredSplit, unique_suffixes
from mmwxsod.benchmark.paper import short_labels
from mmwxsod.benchmark.qualitative import check_chosen
from mmwxsod.engine.saving import saved_steps
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.utils.files import write_text
from mmwxsod.utils.folders import list_images, normal_stem
from mmwxsod.utils.locks import locked

FORMAT_VERSION = 1
_SEEDS = range(2**32)  # What NumPy takes.
_ONE_NODE = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")  # on any free port


class Tested(NamedTuple):
    """One run on one test set."""

    scores: dict[str, float]
    split: ScoredSplit | None
    maps: Path | None  # None if there is no map for each of the split's masks.


@dataclass
class Outcome:
    """One row of the table: a config on a training set, with every seed."""

    tests: dict[Path, list[Tested]] = field(default_factory=dict)  # by test set, one for each seed that finished
    cost: dict[str, float] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # by run


@dataclass
class Sweep:
    """Trains and tests configs, each step in a process of its own.

    Args:
        out: The folder for the runs.
        roots: The training sets. By default each config has its own.
        test_root: The folder that holds every run's test splits.
        processes: Run each step under torchrun, with this many.
        say: Reports the progress.
        seeds: Train once with each. By default each config has its own.
    """

    out: Path
    roots: Sequence[Path] = ()
    test_root: Path | None = None
    processes: int | None = None
    say: Callable[[str], None] = print
    seeds: Sequence[int] = ()

    def __post_init__(self) -> None:
        if missing := [root for root in (*self.roots, self.test_root) if root and not root.is_dir()]:
            raise MMWXSODError(f"{missing[0]} is not a folder.")
        if len(set(self.seeds)) < len(self.seeds) or any(seed not in _SEEDS for seed in self.seeds):
            raise MMWXSODError(f"Seeds must differ and lie in 0..{_SEEDS[-1]}, but are {name_some(self.seeds)}.")

    def check_images(self, configs: Mapping[str, Config], chosen: Sequence[str]) -> None:
        """Stop before any training if an image that was chosen for the figure is in no test set."""
        splits: set[ScoredSplit] = set()
        for config in configs.values() if chosen else ():
            with suppress(Exception):  # Its run will fail, and say why.
                splits.update(test.split for test in plan_tests(config, self.test_root, self.roots) if test.split)
        if splits:
            check_chosen(chosen, splits)

    def run(self, configs: Mapping[str, Config]) -> dict[str, Outcome]:
        """Every config with the first seed, then with the next. A run that fails stops no other."""
        names = short_labels({name: config_stem(config) for name, config in configs.items()})
        sets: dict[Any, str] = unique_suffixes([root.absolute() for root in self.roots]) or {None: ""}
        seeds: list[int | None] = [*self.seeds] or [None]
        outcomes: dict[str, Outcome] = {}
        with locked(self.out):
            for seed, name, root in product(seeds, configs, sets):
                method, data = names[name], sets[root]
                row = method if len(sets) == 1 else data if len(configs) == 1 else f"{method} on {data}"
                label, outcome = row if seed is None else f"{row} with seed {seed}", outcomes.setdefault(row, Outcome())
                try:
                    self._run_one(label, configs[name], root, seed, outcome)
                except Exception as error:  # A config can make any of its components raise anything.
                    outcome.errors[label] = str(error) if isinstance(error, MMWXSODError) else repr(error)
                    self.say(f"{label}: failed. {outcome.errors[label]}")
        return outcomes

    def _run_one(self, label: str, config: Config, root: Path | None, seed: int | None, outcome: Outcome) -> None:
        training = plan_training(config, root, self.processes or 1, seed)
        tests = plan_tests(training.config, self.test_root, self.roots)  # Before training: a fault shows at once.
        outcome.cost = outcome.cost or paper_cost(build_model(config), input_size(config))
        folder = self._folder(label, config_stem(config), training)
        checkpoint = self._train(label, training, folder)
        for test in tests:
            tested = self._test(label, test, folder / f"{test.data.name}-{test.digest}", checkpoint)
            outcome.tests.setdefault(test.data, []).append(tested)

    def _folder(self, label: str, name: str, step: Step) -> Path:
        """The stored run of this config that has these settings, a finished one first, or else a new folder."""
        paths = sorted(self.out.glob("*/run.json"), key=lambda path: -path.stat().st_mtime)
        runs = {p.parent: json.loads(p.read_text()) for p in paths if p.parent.name.rpartition("-")[0] == name}
        changes = {folder: step.settings.items() ^ effective(run["settings"]).items() for folder, run in runs.items()}
        if same := [folder for folder in runs if not changes[folder]]:
            return max(same, key=lambda folder: bool(runs[folder].get("checkpoint")))
        if earlier := [folder for folder, run in runs.items() if run["data"] == str(step.data)]:
            closest = min(earlier, key=lambda folder: len(changes[folder]))
            changed = sorted({key for key, _ in changes[closest]})
            if not self.seeds or changed != ["randomness.seed"]:
                self.say(f"{label}: {name_some(changed, 5)} changed since {closest}, which is kept.")
        return self.out / f"{name}-{step.digest}"

    def _train(self, label: str, step: Step, folder: Path) -> Path:
        """Returns the checkpoint to test: the best on the validation set if the config keeps one, or else the last."""
        record = folder / "run.json"
        state = {"format_version": FORMAT_VERSION, "data": str(step.data), "settings": step.settings}
        if not record.exists():
            write_text(record, json.dumps(state, indent=1))
        elif checkpoint := json.loads(record.read_text()).get("checkpoint"):
            self.say(f"{label}: already trained, in {folder}")
            return folder / checkpoint
        resume = _last_checkpoint(folder) is not None
        self.say(f"{label}: {'resuming' if resume else 'training'}; the log is {folder / 'train.log'}")
        self._launch("train", step, folder, *["--resume"] * resume)
        if (kept := next(folder.glob("best.pth"), None) or _last_checkpoint(folder)) is None:
            raise MMWXSODError(f"The training left no checkpoint in {folder}. See default_hooks.checkpoint.")
        write_text(record, json.dumps({**state, "checkpoint": kept.name}, indent=1))
        return folder / kept.name

    def _test(self, label: str, step: Step, folder: Path, checkpoint: Path) -> Tested:
        """Test unless the scores and maps are there. Without its checkpoint, a run keeps the scores that it has."""
        scores, maps = folder / "scores.json", folder / "maps"
        if not scores.exists() or (step.split and checkpoint.exists() and not _has_maps(maps, step.split)):
            self.say(f"{label}: testing on {step.data}")
            self._launch("test", step, folder, str(checkpoint), *[f"--out={maps}"] * bool(step.split))
        is_complete = step.split and _has_maps(maps, step.split)
        return Tested(json.loads(scores.read_text())["all"], step.split, maps if is_complete else None)

    def _launch(self, command: str, step: Step, folder: Path, *arguments: str) -> None:
        config, log = folder / "sweep" / "config.py", folder / f"{command}.log"  # The runner writes folder/config.py.
        program = ["-m", "mmwxsod"]
        if self.processes:
            program = ["-m", "torch.distributed.run", *_ONE_NODE, f"--nproc-per-node={self.processes}", *program, "--"]
        line = [sys.executable, *program, command, str(config.absolute())]
        folder.mkdir(exist_ok=True)
        with log.open("a") as file:
            _claim(file)
            write_text(config, step.config.pretty_text)
            line += [*arguments, f"--work-dir={folder}"]
            process = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.STDOUT)
            try:
                status = process.wait()
            finally:  # Not `kill`: torchrun must live to stop its workers.
                process.terminate()
                process.wait()
        if status:
            lines = log.read_text(errors="replace").strip().splitlines()
            cause = "" if status < 0 or self.processes or not lines else f" It ends: {lines[-1]}"
            raise MMWXSODError(f"`{command}` stopped with status {status}; see {log}.{cause}")


def _last_checkpoint(folder: Path) -> Path | None:
    """Of a run by epochs or by iterations. A kill can leave one that the file `last_checkpoint` does not name yet."""
    if saved := saved_steps(folder, "iter_{}.pth") or saved_steps(folder):
        return saved[max(saved)]
    pointer = folder / "last_checkpoint"
    return Path(pointer.read_text().strip()) if pointer.exists() else None


def _has_maps(folder: Path, split: ScoredSplit) -> bool:
    return folder.is_dir() and set(map(normal_stem, list_images(folder))) == split.only


def _claim(log: IO[str]) -> None:
    """Lock the log. The subprocess inherits the lock, so it holds even if the sweep alone is killed."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise MMWXSODError(f"An earlier process still writes {log.name}. Let it end, or stop it.") from error
