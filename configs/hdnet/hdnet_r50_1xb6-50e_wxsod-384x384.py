# HDNet on the paper's data and loss, with its own optimiser, side weights and brightening losses.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor", mean=(0, 0, 0), std=(1, 1, 1)),  # The curve needs 0..1.
    backbone=dict(type="HDNetBackbone", model_name="resnet50.tv_in1k", out_indices=(1, 2, 3, 4)),
    decode_head=dict(type="HDNetHead"),
    test_cfg=dict(mode="whole"),
)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=5e-4, nesterov=True),
    paramwise_cfg=dict(
        custom_keys={
            "backbone.highlighter": dict(lr_mult=0.01, constant_lr=True),
            "backbone.model": dict(lr_mult=0.1),
            "backbone.model.conv1": dict(lr_mult=0),
            "backbone.model.bn1": dict(lr_mult=0),
        }
    ),
)
param_scheduler = [dict(type="TriangularLR", by_epoch=False)]
