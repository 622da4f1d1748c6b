# What lite, small and base share: one backbone for both tasks, and a thin decoder that the weather modulates.
model = dict(
    type="WFANet",
    data_preprocessor=dict(type="SaliencyDataPreProcessor"),  # Dividing by the maximum would hide darkness.
    weather_branch=dict(type="PooledBranch", channels=96),
    decode_head=dict(type="ModulatedHead", modulate=True),
    auxiliary_head=dict(
        type="WeatherHead",
        channels=128,
        num_layers=1,
        dropout=0.1,
        loss_weight=0.3,
        label_smoothing=0.02,
        severity_weight=0.3,
    ),
    test_cfg=dict(mode="whole"),
)
