# The ResNet-50 variant on the shipped models' data, to compare with them.
_base_ = [
    "../_base_/models/wfanet.py",
    "../_base_/datasets/duts_photos.py",
    "../_base_/schedules/adam_50e.py",
    "../_base_/default_runtime.py",
]
model = dict(
    data_preprocessor=dict(weather=_base_.fresh_weather),
    backbone=dict(_delete_=True, type="TimmBackbone", model_name="resnet50.a1_in1k", out_indices=(1, 2, 3, 4)),
)
