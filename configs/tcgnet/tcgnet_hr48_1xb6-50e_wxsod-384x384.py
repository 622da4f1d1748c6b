# TCGNet with its own optimiser, on the paper's data and loss.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(type="TimmBackbone", model_name="hrnet_w48.ms_in1k", feature_location="", out_indices=(1, 2, 3, 4)),
    decode_head=dict(type="TCGNetHead"),
    test_cfg=dict(mode="whole"),
)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=5e-4),
    # By name, since `bias_lr_mult` would leave out the norms' biases.
    paramwise_cfg=dict(custom_keys={".bias": dict(lr_mult=2.0, decay_mult=0.0)}),
)
param_scheduler = [dict(type="PolyLR", power=0.9, by_epoch=False)]
