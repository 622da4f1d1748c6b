# Minutes on a CPU, in which the decoder learns that real fog is background. It ends with the shipped weights.
_base_ = "../wfanet-lite_mobilenetv2_1xb64_duts-384x384.py"
load_from = "work_dirs/wfanet-lite_mobilenetv2_1xb64_duts-384x384/epoch_42.pth"
model = dict(distiller=None)
custom_hooks = [dict(type="TrainOnlyHook", parts=["decode_head"])]
datasets = [
    dict(_base_.duts, indices=list(range(0, 10553, 20))),
    _base_.fog_with_objects,
]
train_dataloader = dict(batch_size=8, dataset=dict(datasets=datasets))
optim_wrapper = dict(optimizer=dict(lr=2e-4))
param_scheduler = [dict(_base_.param_scheduler[0], end=10), _base_.param_scheduler[1]]
train_cfg = dict(max_epochs=1)
val_dataloader = val_evaluator = val_cfg = None
