# The paper's model and recipe. It trains on all of train_sys, and its last checkpoint is the result.
_base_ = [
    "../_base_/models/wfanet.py",
    "../_base_/datasets/wxsod.py",
    "../_base_/schedules/adam_50e.py",
    "../_base_/default_runtime.py",
]
