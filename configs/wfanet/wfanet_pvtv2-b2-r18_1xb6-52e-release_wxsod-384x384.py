# The recipe in the authors' code, where it differs from their paper.
_base_ = "./wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(decode_head=dict(per_level_statistics=False))
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="SaliencyResize", size=_base_.size),
    dict(type="RandomQuarterTurn"),
    dict(type="PackSaliencyInputs"),
]
train_dataloader = dict(drop_last=False, dataset=dict(pipeline=train_pipeline))
param_scheduler = [dict(type="StepLR", step_size=40, gamma=0.2, by_epoch=True)]
train_cfg = dict(max_epochs=52)
