# Table 8: VGG16 as the weather backbone.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
weights = "https://download.openmmlab.com/mmclassification/v0/vgg/vgg16_batch256_imagenet_20210208-db26f1a5.pth"
backbone = dict(
    _delete_=True,
    type="mmpretrain.VGG",
    depth=16,
    init_cfg=dict(type="Pretrained", checkpoint=weights, prefix="backbone"),
)
model = dict(weather_branch=dict(backbone=backbone))
