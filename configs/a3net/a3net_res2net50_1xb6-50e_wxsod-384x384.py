# A3Net with its own optimiser and side maps, on the paper's data and loss. The paper calls its backbone ResNet50.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(type="TimmBackbone", model_name="res2net50d.in1k"),
    decode_head=dict(type="A3NetHead"),
    test_cfg=dict(mode="whole"),
)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=5e-4),
    paramwise_cfg=dict(norm_decay_mult=0.0, bias_decay_mult=0.0),
)
param_scheduler = [dict(type="PolyLR", power=0.9, by_epoch=False)]
