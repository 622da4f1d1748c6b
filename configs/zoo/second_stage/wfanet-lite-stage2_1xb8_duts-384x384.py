# Minutes on two cores, for real fog and small objects. It ends with the shipped weights.
_base_ = "../wfanet-lite_mobilenetv2_1xb64_duts-384x384.py"
load_from = "work_dirs/wfanet-lite_mobilenetv2_1xb64_duts-384x384/epoch_42.pth"
model = dict(distiller=dict(feature_weight=0))
# The first two blocks would take half of each step.
parts = [
    *(f"backbone.model.blocks.{i}" for i in range(2, 7)),
    "neck",
    "decode_head",
    "weather_branch",
    "auxiliary_head",
]
custom_hooks = [dict(type="TrainOnlyHook", parts=parts)]
train_dataloader = dict(_base_.second_stage, sampler=dict(type="ShortEpochSampler", images=4000))
optim_wrapper = dict(optimizer=dict(lr=1e-4))
param_scheduler = [dict(_base_.param_scheduler[0], end=20), _base_.param_scheduler[1]]
train_cfg = dict(max_epochs=1)
