# The paper's model on clean DUTS, with fresh weather and its labels drawn for each batch.
_base_ = [
    "../_base_/models/wfanet.py",
    "../_base_/datasets/duts.py",
    "../_base_/schedules/adam_50e.py",
    "../_base_/default_runtime.py",
]
model = dict(data_preprocessor=dict(weather=dict(type="RandomWeather")))
