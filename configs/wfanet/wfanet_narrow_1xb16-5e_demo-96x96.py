# A narrow WFANet with no pretrained weights, which `make demo` trains on drawn scenes in a minute on a CPU.
_base_ = "./wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
backbone = dict(type="TimmBackbone", model_name="resnet10t", pretrained=False)
model = dict(
    backbone=backbone | dict(_delete_=True, out_indices=(0, 1, 2, 3), channels=(16, 32, 48, 64), stem_width=16),
    neck=dict(channels=16),
    weather_branch=dict(backbone=backbone | dict(channels=(16, 16, 32, 32), stem_width=16), channels=32, num_units=1),
    decode_head=dict(num_units=1),
    auxiliary_head=dict(channels=64, dropout=0.1),
)
load, _, load_mask, pack = _base_.test_pipeline
resize = dict(type="SaliencyResize", size=(96, 96))
train_pipeline = [load, load_mask, resize, dict(type="RandomFlip", prob=0.5), pack]
test_pipeline = [load, resize, load_mask, pack]
tta_pipeline = [load, resize, _base_.tta_pipeline[-1]]
train_dataloader = dict(batch_size=16, dataset=dict(data_root="work_dirs/demo/data", pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(data_root="work_dirs/demo/data", pipeline=test_pipeline))
optim_wrapper = dict(optimizer=dict(lr=4e-3))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False)]
train_cfg = dict(max_epochs=5)
