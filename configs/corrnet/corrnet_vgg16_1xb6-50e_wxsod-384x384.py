# CorrNet on the paper's data and loss, with its own optimiser, decay and clipping.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(type="SeparableVGG", model_name="vgg16.tv_in1k"),
    decode_head=dict(type="CorrNetHead"),
    test_cfg=dict(mode="whole"),
)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-4), clip_grad=dict(type="value", clip_value=0.5))
param_scheduler = [dict(type="StepLR", step_size=30, gamma=0.1, by_epoch=True)]
