# Table 8: VGG16 as the saliency backbone. The paper's cost needs the maps before pooling, which only timm gives.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(backbone=dict(_delete_=True, type="TimmBackbone", model_name="vgg16.tv_in1k", out_indices=(1, 2, 3, 4)))
