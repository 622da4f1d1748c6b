# New layers learn at the full rate; adapters and pretrained layers at a share of it.
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1.5e-3, betas=(0.9, 0.99), weight_decay=0.05),
    paramwise_cfg=dict(custom_keys={"backbone.model": dict(lr_mult=0.25)}, norm_decay_mult=0, bias_decay_mult=0),
)
param_scheduler = [dict(type="WarmupCosineLR", by_epoch=False)]
train_cfg = dict(type="FastTrainLoop", max_epochs=11)
