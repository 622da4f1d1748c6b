# Stock SegFormer on the paper's data, loss and schedule.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
weights = "https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/segformer/mit_b2_20220624-66e8bf70.pth"
model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(
        type="MixVisionTransformer",
        embed_dims=64,
        num_layers=[3, 4, 6, 3],
        num_heads=[1, 2, 5, 8],
        drop_path_rate=0.1,
        init_cfg=dict(type="Pretrained", checkpoint=weights),
    ),
    decode_head=dict(
        type="SegformerHead",
        in_channels=[64, 128, 320, 512],
        in_index=[0, 1, 2, 3],
        channels=256,
        num_classes=2,
        out_channels=2,
        norm_cfg=dict(type="BN"),
        loss_decode=[dict(type="SaliencyBCELoss"), dict(type="SSIMLoss"), dict(type="SoftIoULoss")],
    ),
    test_cfg=dict(mode="whole"),
)
