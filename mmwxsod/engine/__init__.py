"""The registered runner, loops, hooks and schedule, and the distiller."""

from mmwxsod.engine.checkpoint_hook import AtomicCheckpointHook
from mmwxsod.engine.distiller import Distiller
from mmwxsod.engine.eval_loops import FastTestLoop, FastValLoop
from mmwxsod.engine.freeze_hook import TrainOnlyHook
from mmwxsod.engine.runner import WXSODRunner
from mmwxsod.engine.schedule import TriangularLR, WarmupCosineLR
from mmwxsod.engine.train_loop import FastIterTrainLoop, FastTrainLoop

__all__ = [
    "AtomicCheckpointHook",
    "Distiller",
    "FastIterTrainLoop",
    "FastTestLoop",
    "FastTrainLoop",
    "FastValLoop",
    "TrainOnlyHook",
    "TriangularLR",
    "WXSODRunner",
    "WarmupCosineLR",
]
