_base_ = [
    "../_base_/models/wfanet_light.py",
    "../_base_/datasets/duts_photos.py",
    "../_base_/schedules/adamw_cosine.py",
    "../_base_/default_runtime.py",
]
model = dict(
    data_preprocessor=dict(weather=_base_.fresh_weather),
    backbone=dict(
        type="AdaptedViT", model_name="vit_base_patch14_dinov2.lvd142m", img_size=448, stem_channels=(24, 48, 64)
    ),
    decode_head=dict(channels=(24, 48, 96, 144)),
)
train_dataloader = dict(batch_size=32)
