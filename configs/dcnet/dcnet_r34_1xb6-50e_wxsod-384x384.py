# DC-Net-R on the paper's data and loss, with its own optimiser and the two tasks of its encoders.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor", mean=(0.5, 0.5, 0.5), std=(1, 1, 1)),
    backbone=dict(type="DCNetBackbone", model_name="resnet34.tv_in1k", out_indices=(1, 2, 3, 4)),
    decode_head=dict(type="DCNetHead"),
    test_cfg=dict(mode="whole"),
)
train_pipeline = [*_base_.train_pipeline[:-1], dict(type="AddContourBand"), _base_.train_pipeline[-1]]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4))
param_scheduler = []  # The rate is constant.
