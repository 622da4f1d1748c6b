# AESINet-V on the paper's data and loss, with its own schedule.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(type="AESINetBackbone", model_name="vgg16.tv_in1k"),
    decode_head=dict(type="AESINetHead"),
    test_cfg=dict(mode="whole"),
)
param_scheduler = [dict(type="StepLR", step_size=10, gamma=0.5, by_epoch=True)]
