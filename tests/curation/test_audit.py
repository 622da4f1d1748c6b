import shutil

import numpy as np
import pytest
from scipy import ndimage

from mmwxsod.curation.audit import audit_dataset, count_objects
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, write_image
from mmwxsod.utils.splits import find_splits


def add(split, name, widths=(20,), shape=(100, 100)):
    """A noise image, whose mask has a bar of each width."""
    mask = np.zeros(shape, np.uint8)
    for index, width in enumerate(widths):
        mask[:, 25 * index : 25 * index + width] = 255
    rng = np.random.default_rng(list(f"{split.name}{name}".encode()))
    write_image(split / "input" / f"{name}.png", rng.integers(0, 256, (*shape, 3), np.uint8))
    write_image(split / "gt" / f"{name}.png", mask)


def test_tables_2_and_3(tmp_path):
    add(tmp_path / "train_sys", "0_fog", [5])
    add(tmp_path / "train_sys", "1_fog", [3, 3])
    add(tmp_path / "train_sys", "2_rainasnow", [10, 10, 10])
    add(tmp_path / "train_sys", "3_clean", [10, 10, 10, 10], shape=(60, 200))
    add(tmp_path / "test_sys", "0_fog")
    audit = audit_dataset(tmp_path)
    train = audit.splits["train_sys"]
    assert list(audit.splits) == ["train_sys", "test_sys"] and not audit.faults and not audit.repeats
    assert train.size == dict(small=1, middle=2, large=1)
    assert train.objects == {"1": 1, "2": 1, "3+": 2}
    assert {name: count for name, count in train.weather.items() if count} == dict(fog=2, rainasnow=1, clean=1)
    assert (train.images, train.mean_width, train.mean_height) == (4, 125, 90)


def test_objects_are_scipys_regions_without_the_specks():
    for seed in range(10):
        mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(100, 100)), 3) > 0.12
        areas = np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:]
        assert count_objects(mask.astype(np.uint8)) == (areas >= 10).sum()
    assert count_objects(np.pad(np.ones((1, 1), np.uint8), 50)) == 1


def test_each_fault_names_its_file(tmp_path):
    train, test = tmp_path / "train_sys", tmp_path / "test_sys"
    for name in ("a_fog", "b_fog", "c_fog", "d_fog", "e_fgo", "f_fog", "g_fog", "g_rain", "h_fog"):
        add(train, name)
    add(train, "i_fog", widths=[])
    add(test, "0_rain")
    (tmp_path / "test_real/input").mkdir(parents=True)
    (train / "input/a_fog.png").write_text("not an image")
    (train / "gt/b_fog.png").unlink()
    (train / "input/c_fog.png").unlink()
    write_image(train / "gt/d_fog.png", np.full((9, 9), 255, np.uint8))
    write_image(test / "input/0_rain.png", read_image(train / "input/f_fog.png") // 2)
    for name in ("g_rain", "h_fog"):
        shutil.copy(train / "input/g_fog.png", train / f"input/{name}.png")
    audit = audit_dataset(tmp_path)
    assert sorted((fault.kind, fault.files[0].removeprefix(f"{tmp_path}/")) for fault in audit.faults) == [
        ("empty mask", "train_sys/gt/i_fog.png"),
        ("leak", "train_sys/input/f_fog.png"),
        ("missing image", "train_sys/gt/c_fog.png"),
        ("missing mask", "train_sys/input/b_fog.png"),
        ("size mismatch", "train_sys/input/d_fog.png"),
        ("unknown weather", "train_sys/input/e_fgo.png"),
        ("unreadable", "train_sys/input/a_fog.png"),
        ("unusable folder", "test_real/input"),
    ]
    assert [len(repeat.files) for repeat in audit.repeats] == [3]


@pytest.mark.parametrize(
    "splits",
    [
        {"WXSDO_data/test_real": ("WXSDO_data/test_real/input", "WXSDO_data/test_real/gt")},
        {name: (f"{name}/{name}-Image", f"{name}/{name}-Mask") for name in ("DUTS-TE", "DUTS-TR")},
        {f"{name}-Image": (f"{name}-Image", f"{name}-Mask") for name in ("DUTS-TE", "DUTS-TR")},
        {"root": ("images", "ground_truth_mask")},
    ],
)
def test_layouts(tmp_path, splits):
    root = tmp_path / "root"
    for folder in sum(splits.values(), ("__MACOSX/test_sys/input",)):
        (root / folder).mkdir(parents=True)
    assert find_splits(root) == [(name, root / images, root / masks) for name, (images, masks) in splits.items()]


def test_a_wrong_root_is_named(tmp_path):
    with pytest.raises(MMWXSODError, match="holds no split"):
        audit_dataset(tmp_path)
    with pytest.raises(MMWXSODError, match="nowhere is not a folder"):
        audit_dataset(tmp_path / "nowhere")
