import shutil

import numpy as np
import pytest
from mmengine.registry import init_default_scope
from PIL import Image

from mmwxsod.datasets import ShortEpochSampler, WeatherPhotoDataset, WXSODDataset
from mmwxsod.errors import MMWXSODError
from mmwxsod.synthesis.scenes import draw_scenes

LOAD = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")]
FOLDERS = dict(img_path="images", seg_map_path="masks")
MASK = np.zeros((16, 24), np.uint8)
MASK[:8, :8] = 1


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmseg")


@pytest.fixture
def root(tmp_path):
    """One photo, white where its object is, and an empty folder for its mask."""
    for name in FOLDERS.values():
        (tmp_path / name).mkdir()
    Image.fromarray(MASK * 255).convert("RGB").save(tmp_path / "images/a.b.JPG")
    return tmp_path


def load(root):
    return WXSODDataset(root, data_prefix=FOLDERS, pipeline=LOAD)[0]


def palette():
    image = Image.fromarray(MASK).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


@pytest.mark.parametrize(
    ("suffix", "mask"),
    [
        (".jpg", Image.fromarray(MASK * 255)),
        (".PNG", Image.fromarray(MASK > 0)),
        (".png", Image.fromarray(MASK)),
        (".png", Image.fromarray(np.where(MASK, 140, 90).astype(np.uint8))),
        (".bmp", Image.fromarray(MASK * 255).convert("RGB")),
        (".png", palette()),
        (".png", Image.fromarray(MASK.astype(np.uint16) * 65535)),
    ],
)
def test_masks_read_alike_however_they_were_saved(root, suffix, mask):
    mask.save(root / f"masks/a.b{suffix}")
    for clutter in ("images/._a.b.JPG", "images/Thumbs.db", "masks/._a.b.png"):
        (root / clutter).write_bytes(b"\0")
    sample = load(root)
    np.testing.assert_array_equal(sample["gt_seg_map"], MASK)
    assert sample["weather"] is None


@pytest.mark.parametrize("mask_is_tagged", [False, True])
def test_exif_rotation_keeps_image_and_mask_aligned(root, mask_is_tagged):
    exif, stored = Image.Exif(), Image.fromarray(np.rot90(MASK * 255))
    exif[0x0112] = 6
    stored.save(root / "images/a.b.JPG", exif=exif)
    if mask_is_tagged:
        stored.save(root / "masks/a.b.png", exif=exif)
    else:
        Image.fromarray(MASK).save(root / "masks/a.b.png")
    sample = load(root)
    np.testing.assert_array_equal(sample["img"][..., 0] > 128, MASK)
    np.testing.assert_array_equal(sample["gt_seg_map"], MASK)


def test_faults_name_the_file_and_the_cause(root):
    Image.fromarray(MASK).save(root / "masks/other.png")
    with pytest.raises(MMWXSODError, match=r"no mask.*a\.b\.JPG"):
        load(root)
    Image.fromarray(MASK.T).save(root / "masks/a.b.png")
    with pytest.raises(MMWXSODError, match=r"a\.b\.JPG is 24x16, but .*a\.b\.png is 16x24"):
        load(root)
    with pytest.raises(MMWXSODError, match="holds none of train_sys"):
        WXSODDataset(root, "train_sys")
    with pytest.raises(MMWXSODError, match="needs a split"):
        WXSODDataset(root, "train")


def test_weather_comes_from_the_name_and_must_be_spelt_right(drawn_wxsod, tmp_path):
    shutil.copytree(drawn_wxsod, tmp_path / "WXSDO_data")
    for sample in WXSODDataset(tmp_path, "train_sys"):
        assert sample["img_path"].endswith(f"_{sample['weather']}.jpg")
    for kind in ("input", "gt"):
        Image.fromarray(MASK).save(tmp_path / f"WXSDO_data/train_sys/{kind}/7_fgo.png")
    with pytest.raises(MMWXSODError, match=r"7_fgo\.png.*Did you mean fog"):
        WXSODDataset(tmp_path, "train_sys")


def test_the_hold_out_splits_by_scene(drawn_wxsod):
    train, val = (list(WXSODDataset(drawn_wxsod, "train_sys", hold_out=0.4, subset=s)) for s in ("train", "val"))
    assert len(train) + len(val) == len(WXSODDataset(drawn_wxsod, "train_sys"))
    assert not {sample["scene"] for sample in train} & {sample["scene"] for sample in val}


def test_weather_photos_count_a_repeat_once_and_have_no_target(tmp_path):
    draw_scenes(tmp_path / "wet", tmp_path / "unused", 3)
    Image.open(tmp_path / "wet/00000.png").resize((150, 150)).save(tmp_path / "wet/copy.jpg")
    photos = WeatherPhotoDataset(data_root=str(tmp_path), data_prefix=dict(rain="wet"), pipeline=LOAD)
    assert len(photos) == 3
    assert photos[0]["weather"] == "rain" and (photos[0]["gt_seg_map"] == 255).all()


@pytest.mark.parametrize(("images", "each"), [(6, 3), (1000, 10)])
def test_a_short_epoch_is_shared_among_the_ranks_and_drawn_anew(images, each, monkeypatch):
    drawn = []
    for rank, epoch in ((0, 0), (1, 0), (0, 1)):
        monkeypatch.setattr("mmengine.dataset.sampler.get_dist_info", lambda rank=rank: (rank, 2))
        sampler = ShortEpochSampler(images, dataset=range(20), seed=0)
        sampler.set_epoch(epoch)
        drawn.append(list(sampler))
        assert len(sampler) == len(drawn[-1]) == each
    assert not set(drawn[0]) & set(drawn[1]) and drawn[0] != drawn[2]
