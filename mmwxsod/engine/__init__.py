"""The registered runner, loops and hook."""

from mmwxsod.engine.checkpoint_hook import AtomicCheckpointHook
from mmwxsod.engine.eval_loops import FastTestLoop, FastValLoop
from mmwxsod.engine.runner import WXSODRunner
from mmwxsod.engine.train_loop import FastTrainLoop

__all__ = ["AtomicCheckpointHook", "FastTestLoop", "FastTrainLoop", "FastValLoop", "WXSODRunner"]
