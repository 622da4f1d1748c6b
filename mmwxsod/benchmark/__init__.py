"""Scoring saliency maps, and the reports on their scores. Nothing here imports torch or OpenMMLab."""

from mmwxsod.benchmark.results import Result
from mmwxsod.benchmark.scoring import score_arrays, score_folders

__all__ = ["Result", "score_arrays", "score_folders"]
