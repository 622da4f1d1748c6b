# One more epoch, in which the margins of real foggy photos are background. It ends with the shipped weights.
_base_ = "../wfanet-small_dinov2-s_1xb32_duts-384x384.py"
load_from = "work_dirs/wfanet-small_dinov2-s_1xb32_duts-384x384/epoch_11.pth"
model = dict(distiller=None)
duts, photos = _base_.train_dataloader.dataset.datasets
photos = dict(type="RepeatDataset", times=2, dataset=dict(photos, background_margin=dict(fog=0.15)))
train_dataloader = dict(dataset=dict(datasets=[duts, photos]))
optim_wrapper = dict(optimizer=dict(lr=3e-4))
param_scheduler = [dict(_base_.param_scheduler[0], end=20), _base_.param_scheduler[1]]
train_cfg = dict(max_epochs=1)
