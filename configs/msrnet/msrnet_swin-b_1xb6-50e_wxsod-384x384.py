# MSRMNet on the paper's data and loss, with its own optimiser and side weights.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor", mean=(124.55, 118.90, 102.94), std=(56.77, 55.97, 57.50)),
    backbone=dict(type="SwinStageInputs", model_name="swin_base_patch4_window12_384.ms_in22k", drop_path_rate=0.1),
    decode_head=dict(type="MSRNetHead"),
    test_cfg=dict(mode="whole"),
)
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=5e-5, weight_decay=5e-3))
# One fall over the run. The authors' cosine falls for 30 epochs and rises again, so epoch 50 would end near its top.
param_scheduler = [dict(type="CosineAnnealingLR", eta_min=1e-6, by_epoch=False)]
