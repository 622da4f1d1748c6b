# FSMINet on the paper's data and loss, with its own constant rate and normalisation. It has no pretrained part.
_base_ = ["../_base_/datasets/wxsod.py", "../_base_/schedules/adam_50e.py", "../_base_/default_runtime.py"]
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor", divide_by_max=True),
    backbone=dict(type="FSMINetBackbone"),
    decode_head=dict(type="FSMINetHead"),
)
optim_wrapper = dict(optimizer=dict(lr=1e-4))
param_scheduler = []
