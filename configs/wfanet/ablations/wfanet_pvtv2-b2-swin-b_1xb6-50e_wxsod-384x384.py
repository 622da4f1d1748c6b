# Table 8: Swin-B as the weather backbone.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
weights = "https://download.openmmlab.com/mmclassification/v0/swin-transformer/convert/swin_base_patch4_window7_224-4670dd19.pth"
backbone = dict(
    _delete_=True,
    type="mmpretrain.SwinTransformer",
    arch="base",
    pad_small_map=True,
    init_cfg=dict(type="Pretrained", checkpoint=weights, prefix="backbone"),
)
model = dict(weather_branch=dict(backbone=backbone))
