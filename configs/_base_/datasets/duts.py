# Clean DUTS-TR. The test set is what tools/make_weather_test.py makes of DUTS-TE.
_base_ = "./wxsod.py"
train_dataloader = dict(
    dataset=dict(
        data_root="data/DUTS",
        data_prefix=dict(img_path="DUTS-TR/DUTS-TR-Image", seg_map_path="DUTS-TR/DUTS-TR-Mask"),
    )
)
test_dataloader = dict(
    dataset=dict(
        data_root="data/DUTS", data_prefix=dict(img_path="DUTS-TE-weather/input", seg_map_path="DUTS-TE-weather/gt")
    )
)
