# GPONet with its own optimiser, detail labels and loss weights, on the paper's data and loss.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    # Its authors apply these to blue, green and red, in the opposite order.
    data_preprocessor=dict(type="SaliencyDataPreProcessor", mean=(102.94, 118.90, 124.55), std=(57.50, 55.97, 56.77)),
    backbone=dict(type="TimmBackbone", model_name="pvt_v2_b2.in1k", drop_path_rate=0.1),
    decode_head=dict(type="GPONetHead"),
    test_cfg=dict(mode="whole"),
)
train_pipeline = [*_base_.train_pipeline[:-1], dict(type="GenerateDetail"), _base_.train_pipeline[-1]]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-4, eps=1e-3))
param_scheduler = [dict(type="StepLR", step_size=30, gamma=0.1, by_epoch=True)]
