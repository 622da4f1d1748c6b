model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor", divide_by_max=True),
    backbone=dict(type="TimmBackbone", model_name="pvt_v2_b2.in1k", drop_path_rate=0.1),
    neck=dict(type="CFMNeck", channels=256),
    weather_branch=dict(
        type="WPMBranch",
        backbone=dict(type="TimmBackbone", model_name="resnet18.tv_in1k", out_indices=(4,)),
        channels=256,
        num_units=3,
    ),
    decode_head=dict(
        type="MSFMHead",
        num_units=3,
        loss_decode=[dict(type="SaliencyBCELoss"), dict(type="SSIMLoss"), dict(type="SoftIoULoss")],
    ),
    auxiliary_head=dict(type="WeatherHead", loss_weight=1.0),
    test_cfg=dict(mode="whole"),
)
