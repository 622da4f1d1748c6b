# Stock UPerNet on the paper's data, loss and schedule.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(type="TimmBackbone", model_name="resnet50.a1_in1k", out_indices=(1, 2, 3, 4)),
    decode_head=dict(
        type="UPerHead",
        in_channels=[256, 512, 1024, 2048],
        in_index=[0, 1, 2, 3],
        channels=512,
        num_classes=2,
        out_channels=2,
        norm_cfg=dict(type="BN"),
        loss_decode=[dict(type="SaliencyBCELoss"), dict(type="SSIMLoss"), dict(type="SoftIoULoss")],
    ),
    test_cfg=dict(mode="whole"),
)
