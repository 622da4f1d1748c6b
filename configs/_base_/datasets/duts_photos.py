# The shipped models' data: DUTS-TR, and real photos that have a weather and, for most, a model-labelled mask.
_base_ = "./duts.py"
load = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")]
move = [dict(type="RandomBoundaryClip", max_share=0.2), dict(type="RandomRotation", degrees=10, prob=0.2)]
resize = [dict(type="SaliencyResize", size=_base_.size), dict(type="RandomFlip", prob=0.5)]
pack = dict(type="PackSaliencyInputs")
train_pipeline = [*load, dict(type="RandomBackgroundCrop", prob=0.1), *move, *resize, pack]

# Small objects are 4% of DUTS-TR and 30% of WXSOD.
duts = dict(
    _base_.train_dataloader.dataset,
    pipeline=[
        *load,
        dict(type="RandomSkipLargeObject", share=0.2),
        dict(type="RandomBackgroundCrop", prob=0.04),
        *move,
        dict(type="RandomShrinkObject", prob=0.5),
        *resize,
        pack,
    ],
)
photos = dict(type="WeatherPhotoDataset", data_root="data/weather_photos/train", masks="masks")
paste = dict(type="PasteHazyObject", data_root=duts["data_root"], data_prefix=duts["data_prefix"], prob=0.4)
common = dict(photos, data_prefix=dict(clean="clean", dark="dark"), pipeline=[*load, *move, *resize, pack])
rare = dict(common, data_prefix=dict(rain="rain", snow="snow", light="light"))
fog = dict(common, data_prefix=dict(fog="fog"), pipeline=[*load, *move, *resize, paste, pack])
train_dataloader = dict(
    num_workers=12,
    dataset=dict(
        _delete_=True,
        type="ConcatDataset",
        datasets=[
            duts,
            common,
            dict(type="RepeatDataset", dataset=rare, times=2),
            dict(type="RepeatDataset", dataset=fog, times=2),
        ],
    ),
)
# Photos of every source appear both as they are and in synthetic weather, and all classes pass the same cameras.
fresh_weather = dict(type="RandomWeather", clean=0.18, labelled_clean=0.5, camera=0.5)
