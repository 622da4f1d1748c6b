# Minutes on two cores, for real fog and small objects. It ends with the shipped weights.
_base_ = "../wfanet-small_dinov2-s_1xb32_duts-384x384.py"
load_from = "work_dirs/wfanet-small_dinov2-s_1xb32_duts-384x384/epoch_11.pth"
model = dict(distiller=None)
custom_hooks = [dict(type="TrainOnlyHook")]
train_dataloader = dict(_base_.second_stage, sampler=dict(type="ShortEpochSampler", images=1200))
optim_wrapper = dict(optimizer=dict(lr=1.5e-4))
param_scheduler = [dict(_base_.param_scheduler[0], end=20), _base_.param_scheduler[1]]
train_cfg = dict(max_epochs=1)
