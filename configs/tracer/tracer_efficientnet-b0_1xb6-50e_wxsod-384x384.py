# TRACER on the paper's data and loss, with its own optimiser and edge loss. Its authors divide the rate by 10 when a
# validation loss stalls. There is no validation set here, so the rate falls to a tenth along a cosine.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),
    backbone=dict(
        type="TRACERBackbone", model_name="tf_efficientnet_b0.ap_in1k", out_indices=(1, 2, 3, 4), drop_path_rate=0.2
    ),
    decode_head=dict(type="TRACERHead"),
)
optim_wrapper = dict(optimizer=dict(lr=5e-5, weight_decay=1e-4), clip_grad=dict(max_norm=2))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.1, by_epoch=False)]
