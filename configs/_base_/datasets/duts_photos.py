# The shipped models' data: DUTS-TR, and real photos that teach the weather head alone. A quarter of those is held out.
_base_ = "./duts.py"
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomBackgroundCrop", prob=0.1),
    dict(type="RandomBoundaryClip", max_share=0.2),
    dict(type="RandomRotation", degrees=10, prob=0.2),
    dict(type="SaliencyResize", size=_base_.size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackSaliencyInputs"),
]
duts = dict(_base_.train_dataloader.dataset, pipeline=train_pipeline)
photos = dict(
    type="WeatherPhotoDataset",
    data_root="data/weather_photos",
    data_prefix=dict(rain="rainy", fog="foggy", clean="cloudy"),
    hold_out=0.25,
)
train_dataloader = dict(
    batch_size=32,
    num_workers=12,
    dataset=dict(
        _delete_=True,
        type="ConcatDataset",
        datasets=[
            duts,
            photos | dict(pipeline=train_pipeline),
        ],
    ),
)
# The second stage adds foggy photos whose open fog is background, half with an object pasted in, and small objects.
paste = dict(type="PasteHazyObject", data_root=duts["data_root"], data_prefix=duts["data_prefix"])
fog_with_objects = dict(
    photos,
    data_prefix=dict(fog="foggy"),
    pipeline=[*train_pipeline[:2], *train_pipeline[-3:-1], dict(type="MarkOpenFog"), paste, train_pipeline[-1]],
)
small_objects = [
    *train_pipeline[:2],
    dict(type="RandomSkipLargeObject", share=0.2),
    *train_pipeline[2:5],
    dict(type="RandomShrinkObject", prob=0.5),
    *train_pipeline[5:],
]
second_stage = dict(
    batch_size=8,
    dataset=dict(
        datasets=[
            dict(duts, pipeline=small_objects),
            dict(photos, data_prefix=dict(rain="rainy", clean="cloudy"), pipeline=train_pipeline),
            dict(type="RepeatDataset", dataset=fog_with_objects, times=5),
        ]
    ),
)
# Validation is on the held-out photos, and selects nothing.
val_dataloader = dict(_base_.test_dataloader, dataset=photos | dict(subset="val", pipeline=_base_.test_pipeline))
val_evaluator = dict(type="SaliencyMetric")
val_cfg = dict(type="FastValLoop")
