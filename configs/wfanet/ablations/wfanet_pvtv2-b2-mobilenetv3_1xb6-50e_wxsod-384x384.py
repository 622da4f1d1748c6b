# Table 8: MobileNet as the weather backbone. The paper's size fits V3-Small, cut at its 96-channel stage.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
weights = "https://download.openmmlab.com/mmclassification/v0/mobilenet_v3/convert/mobilenet_v3_small-8427ecf0.pth"
backbone = dict(
    _delete_=True,
    type="mmpretrain.MobileNetV3",
    arch="small",
    out_indices=(11,),
    init_cfg=dict(type="Pretrained", checkpoint=weights, prefix="backbone"),
)
model = dict(weather_branch=dict(backbone=backbone, drop=["layer12"]))
