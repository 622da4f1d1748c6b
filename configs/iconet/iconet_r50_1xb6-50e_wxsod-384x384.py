# ICONet (ICON-R) with its own optimiser and side maps, on the paper's data and loss.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    # Its authors apply these to blue, green and red, in the opposite order.
    data_preprocessor=dict(type="SaliencyDataPreProcessor", mean=(102.94, 118.90, 124.55), std=(57.50, 55.97, 56.77)),
    backbone=dict(type="TimmBackbone", model_name="resnet50.tv_in1k", out_indices=(1, 2, 3, 4)),
    decode_head=dict(type="ICONetHead"),
    test_cfg=dict(mode="whole"),
)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.05, momentum=0.9, weight_decay=1e-4, nesterov=True),
    paramwise_cfg=dict(
        custom_keys={
            "backbone": dict(lr_mult=0.1),
            "backbone.model.conv1": dict(lr_mult=0.0),
            "backbone.model.bn1": dict(lr_mult=0.0),
        }
    ),
)
param_scheduler = [dict(type="TriangularLR", by_epoch=False)]
