_base_ = "./wfanet-base_dinov2-b_1xb32_duts-384x384.py"
model = dict(
    backbone=dict(_delete_=True, type="TimmBackbone", model_name="mobilenetv2_100.ra_in1k"),
    neck=dict(type="AttentionNeck", channels=192, depth=3),
    decode_head=dict(channels=(16, 32, 64, 96, 96)),
    distiller=dict(type="Distiller", teacher="small", teacher_channels=384, feature_weight=2.0),
)
optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=dict(custom_keys={"backbone.model": dict(lr_mult=0.5)}))
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=42)
