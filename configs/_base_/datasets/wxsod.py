# WXSOD at 384x384 with the paper's augmentation. The paper names the three kinds; their ranges are ours.
data_root = "data/WXSOD"
size = (384, 384)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomBoundaryClip", max_share=0.1),
    dict(type="RandomRotation", degrees=15, prob=0.2),
    dict(type="SaliencyResize", size=size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackSaliencyInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="SaliencyResize", size=size),
    dict(type="LoadAnnotations"),  # After resizing, since scores are taken at the original size
    dict(type="PackSaliencyInputs"),
]
tta_model = dict(type="SaliencyTTAModel")
tta_pipeline = [
    *test_pipeline[:2],
    dict(
        type="TestTimeAug",
        transforms=[
            [dict(type="RandomFlip", prob=0.0), dict(type="RandomFlip", prob=1.0)],
            [dict(type="LoadAnnotations")],
            [dict(type="PackSaliencyInputs")],
        ],
    ),
]
train_dataloader = dict(
    batch_size=6,
    num_workers=6,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="WXSODDataset", data_root=data_root, split="train_sys", pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=16,
    num_workers=8,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="WXSODDataset", data_root=data_root, split="test_sys", pipeline=test_pipeline),
)
test_evaluator = dict(type="SaliencyMetric")
test_cfg = dict(type="FastTestLoop")
