# Table 8: ResNet-50 as the weather backbone.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(weather_branch=dict(backbone=dict(model_name="resnet50.a1_in1k")))
