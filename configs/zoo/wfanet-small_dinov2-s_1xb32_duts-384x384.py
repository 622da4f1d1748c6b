_base_ = "./wfanet-base_dinov2-b_1xb32_duts-384x384.py"
model = dict(
    backbone=dict(model_name="vit_small_patch14_dinov2.lvd142m", img_size=378, stem_channels=(16, 32, 64)),
    decode_head=dict(channels=(16, 32, 64, 128)),
    distiller=dict(type="Distiller", teacher="base", teacher_channels=768, feature_weight=0.5),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"backbone.model": dict(lr_mult=0.4)}))
