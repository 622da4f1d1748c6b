"""The registered runner, loops and hooks."""

from mmwxsod.engine.checkpoint_hook import AtomicCheckpointHook
from mmwxsod.engine.distiller import Distiller
from mmwxsod.engine.eval_loops import FastTestLoop, FastValLoop
from mmwxsod.engine.freeze_hook import TrainOnlyHook
from mmwxsod.engine.runner import WXSODRunner
from mmwxsod.engine.train_loop import FastTrainLoop

__all__ = [
    "AtomicCheckpointHook",
    "Distiller",
    "FastTestLoop",
    "FastTrainLoop",
    "FastValLoop",
    "TrainOnlyHook",
    "WXSODRunner",
]
