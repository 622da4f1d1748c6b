# The ResNet-50 variant on DUTS.
_base_ = "./wfanet_pvtv2-b2-r18_1xb6-50e_duts-384x384.py"
model = dict(backbone=dict(_delete_=True, type="TimmBackbone", model_name="resnet50.a1_in1k", out_indices=(1, 2, 3, 4)))
