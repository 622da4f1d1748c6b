"""Training and testing a config."""

import copy
import io
import os
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any

import torch
from mmengine.config import Config
from mmengine.runner import Runner
from mmseg.registry import RUNNERS

from mmwxsod.apis.scores import save_scores
from mmwxsod.checkpoint.sources import locate
from mmwxsod.errors import MMWXSODError
from mmwxsod.evaluation import SaliencyMetric
from mmwxsod.utils.config_errors import config_errors
from mmwxsod.utils.files import PathLike


def build_runner(config: Config) -> Runner:
    if config.get("launcher", "none") == "none" and "LOCAL_RANK" in os.environ and "WORLD_SIZE" in os.environ:
        config.launcher = "pytorch"  # Under torchrun, the ranks would otherwise each train alone in one folder.
    with redirect_stdout(io.StringIO()):  # The fork prints a note about an optional package, which would spoil --json.
        import_module("mmseg.datasets")
    config.setdefault("runner_type", "WXSODRunner")
    return RUNNERS.build(config)


def train(config: Config, amp: bool = False) -> Runner:
    """`amp` is fp16 with loss scaling, for GPUs that have no bf16. Returns the finished runner."""
    config = copy.deepcopy(config)
    if amp and torch.cuda.is_available():
        config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    with config_errors(config.filename):
        runner = build_runner(config)
        runner.train()
    return runner


def test(
    config: Config, checkpoint: PathLike, out: PathLike | None = None, split: str | None = None, tta: bool = False
) -> dict[str, Any]:
    """Returns the scores, and writes them in full under `scores/` in the work directory. `out` gets the maps."""
    config = copy.deepcopy(config)
    config.load_from, config.resume = str(locate(checkpoint)), False
    dataset = config.test_dataloader.dataset
    if split is not None:
        dataset.update(split=split, data_prefix=None)
    if tta:
        if "tta_model" not in config:
            raise MMWXSODError("Test-time augmentation needs tta_model and tta_pipeline in the config.")
        dataset.pipeline = config.tta_pipeline
        config.model = {**config.tta_model, "module": config.model}
    evaluators = config.test_evaluator if isinstance(config.test_evaluator, list) else [config.test_evaluator]
    for evaluator in evaluators if out is not None else ():
        evaluator["output_dir"] = str(out)
    with config_errors(config.filename):
        runner = build_runner(config)
        scores = runner.test()
    for metric in runner.test_evaluator.metrics:
        if isinstance(metric, SaliencyMetric) and metric.report_file is None and runner.rank == 0:
            runner.logger.info(f"The scores are in {save_scores(metric.report, config, tta)}")
    return scores
