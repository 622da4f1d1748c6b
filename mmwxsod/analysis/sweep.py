"""Training and testing several configs or training sets, for one table (the paper's Tables 6 to 10).

A step's folder is named by the digest of its settings. So finished work is found again, changed settings start afresh,
and nothing is ever overwritten.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import IO, Any

from mmengine.config import Config

from mmwxsod.analysis.cost import input_size, paper_cost
from mmwxsod.analysis.figures import draw_table
from mmwxsod.analysis.sweep_plan import Step, plan_tests, plan_training
from mmwxsod.apis.config import build_model
from mmwxsod.benchmark.entries import unique_suffixes
from mmwxsod.benchmark.tables import COLUMNS, Table, Value
from mmwxsod.engine.saving import saved_steps
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.utils.files import PathLike, write_text
from mmwxsod.utils.locks import locked

FORMAT_VERSION = 1
MEASURES = ("mae", "s", "f_mean", "e_mean")  # Those of the paper's ablations.
_ONE_NODE = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")  # on any free port


@dataclass
class Outcome:
    folder: Path | None = None
    scores: dict[Path, dict[str, float]] = field(default_factory=dict)  # by test set
    cost: dict[str, float] = field(default_factory=dict)
    error: str | None = None


@dataclass
class Sweep:
    """Each config is trained on each of `roots`, or on its own data. With `processes`, steps run under torchrun."""

    out: Path
    roots: Sequence[Path] = ()
    test_root: Path | None = None
    processes: int | None = None
    say: Callable[[str], None] = print

    def run(self, configs: Mapping[str, Config]) -> dict[str, Outcome]:
        """A run that fails has an `error`, and the others go on."""
        if missing := [root for root in (*self.roots, self.test_root) if root and not root.is_dir()]:
            raise MMWXSODError(f"{missing[0]} is not a folder.")
        sets: dict[Any, str] = unique_suffixes([root.absolute() for root in self.roots]) or {None: ""}
        outcomes = {}
        with locked(self.out):
            for (name, config), (root, set_name) in product(configs.items(), sets.items()):
                label = name if len(sets) == 1 else set_name if len(configs) == 1 else f"{name} on {set_name}"
                outcome = outcomes[label] = Outcome()
                try:
                    self._run_one(label, config, root, outcome)
                except Exception as error:  # A config can make any of its components raise anything.
                    outcome.error = str(error) if isinstance(error, MMWXSODError) else repr(error)
                    self.say(f"{label}: failed. {outcome.error}")
        return outcomes

    def _run_one(self, label: str, config: Config, root: Path | None, outcome: Outcome) -> None:
        training = plan_training(config, root, self.processes or 1)
        tests = plan_tests(training.config, self.test_root, self.roots)  # Before training: a fault shows at once.
        outcome.cost = paper_cost(build_model(config), input_size(config))
        name = Path(config.filename or "config").stem
        folder = outcome.folder = self.out / f"{name}-{training.digest}"
        checkpoint = self._train(label, training, folder)
        for test in tests:
            scores = folder / f"{test.data.name}-{test.digest}" / "scores.json"
            if not scores.exists():
                self.say(f"{label}: testing on {test.data}")
                self._launch("test", test, scores.parent, str(checkpoint))
            outcome.scores[test.data] = json.loads(scores.read_text())["all"]

    def _train(self, label: str, step: Step, folder: Path) -> Path:
        """Returns the checkpoint to test: the best on the validation set if the config keeps one, or else the last."""
        record, last = folder / "run.json", folder / "last_checkpoint"
        state = {"format_version": FORMAT_VERSION, "data": str(step.data), "settings": step.settings}
        if not record.exists():
            self._tell_changes(label, step, folder)
            write_text(record, json.dumps(state, indent=1))
        elif checkpoint := json.loads(record.read_text()).get("checkpoint"):
            self.say(f"{label}: already trained, in {folder}")
            return folder / checkpoint
        resume = bool(saved_steps(folder)) or last.exists()
        self.say(f"{label}: {'resuming' if resume else 'training'}; the log is {folder / 'train.log'}")
        self._launch("train", step, folder, *["--resume"] * resume)
        checkpoints = [*folder.glob("best.pth"), *reversed(saved_steps(folder).values())] or [
            Path(last.read_text().strip())
        ]
        write_text(record, json.dumps({**state, "checkpoint": checkpoints[0].name}, indent=1))
        return folder / checkpoints[0].name

    def _tell_changes(self, label: str, step: Step, folder: Path) -> None:
        """Say why an earlier run of this config on this data is not used."""
        name = folder.name.rpartition("-")[0]
        for record in sorted(self.out.glob("*/run.json"), key=lambda path: -path.stat().st_mtime):
            earlier = json.loads(record.read_text())
            if record.parent.name.rpartition("-")[0] == name and earlier["data"] == str(step.data):
                changed = sorted({key for key, _ in step.settings.items() ^ earlier["settings"].items()})
                self.say(f"{label}: {name_some(changed, 5)} changed since {record.parent}, which is kept.")
                return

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


def _claim(log: IO[str]) -> None:
    """Lock the log. The subprocess inherits the lock, so it holds even if the sweep alone is killed."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise MMWXSODError(f"An earlier process still writes {log.name}. Let it end, or stop it.") from error


def write_sweep(outcomes: Mapping[str, Outcome], out: PathLike) -> Table:
    """Write sweep.{csv,md,tex} and, if any run has scores, sweep.{png,pdf} in `out`."""
    sets = unique_suffixes(list(dict.fromkeys(path for outcome in outcomes.values() for path in outcome.scores)))
    keys = {(path, measure): f"{name}/{measure}" for path, name in sets.items() for measure in MEASURES}
    columns = {
        key: COLUMNS[measure]._replace(heading=f"{sets[path]} {COLUMNS[measure].heading}", latex="")
        for (path, measure), key in keys.items()
    }
    rows: dict[str, dict[str, Value]] = {}
    for label, outcome in outcomes.items():
        scores = {key: outcome.scores.get(path, {}).get(measure) for (path, measure), key in keys.items()}
        rows[label] = {**scores, **outcome.cost}
    failed = [label for label, outcome in outcomes.items() if outcome.error]
    table = Table(rows, label="Run", note=f"Failed: {', '.join(failed)}." if failed else "", columns=columns)
    table.write(Path(out, "sweep"))
    if keys:
        draw_table(table, [key for (_, measure), key in keys.items() if measure in ("mae", "s")], Path(out, "sweep"))
    return table
