import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwxsod.datasets import (
    AddWeather,
    LongEpochSampler,
    PasteHazyObject,
    RandomBackgroundCrop,
    RandomBoundaryClip,
    RandomQuarterTurn,
    RandomRotation,
    RandomShrinkObject,
    RandomSkipLargeObject,
    SaliencyResize,
)
from mmwxsod.synthesis.scenes import draw_scenes


def sample(height, width):
    mask = np.zeros((height, width), np.uint8)
    mask[: height // 2 + 1, : width // 3 + 1] = 1
    return {
        "img": np.dstack([mask * 255] * 3),
        "img_shape": mask.shape,
        "gt_seg_map": mask,
        "seg_fields": ["gt_seg_map"],
    }


@pytest.mark.parametrize(
    "transform",
    [
        RandomBoundaryClip(0.3),
        RandomRotation(30, 1),
        RandomQuarterTurn(),
        RandomBackgroundCrop(1),
        RandomShrinkObject(1),
        SaliencyResize((48, 64)),
    ],
)
@settings(max_examples=25)
@given(height=st.integers(1, 300), width=st.integers(1, 300), seed=st.integers(0, 999))
def test_the_mask_follows_the_image(transform, height, width, seed):
    np.random.seed(seed)
    out = transform(sample(height, width))
    image, mask = out["img"][..., 0], out["gt_seg_map"]
    assert mask.shape == image.shape == out["img_shape"] and mask.size
    assert (mask[image > 230] == 1).all() and (mask[image < 25] == 0).all() and mask.max() <= 1


def test_each_augmentation_does_something():
    np.random.seed(0)
    source = sample(100, 120)
    assert {RandomQuarterTurn()(source)["img_shape"] for _ in range(20)} == {(100, 120), (120, 100)}
    heights = {RandomBoundaryClip(0.1)(source)["img_shape"][0] for _ in range(100)}
    assert heights == set(range(91, 101))
    assert (RandomRotation(15, 1)(source)["gt_seg_map"] != source["gt_seg_map"]).any()
    assert not RandomBackgroundCrop(1)(source)["gt_seg_map"].any()


def test_a_pasted_object_is_where_its_mask_says(tmp_path):
    draw_scenes(tmp_path / "images", tmp_path / "masks", 3)
    paste = PasteHazyObject(str(tmp_path), dict(img_path="images", seg_map_path="masks"), prob=1, size=(0.3, 0.9))
    np.random.seed(0)
    for _ in range(10):
        out = paste({"img": np.full((100, 150, 3), 200, np.uint8), "gt_seg_map": np.full((100, 150), 255, np.uint8)})
        changed, inside = (out["img"] != 200).any(2), out["gt_seg_map"] == 1
        assert changed[inside].mean() > 0.95 and (changed & ~inside).sum() < 0.5 * inside.sum()


def boxed(box):
    mask = np.zeros((100, 200), np.uint8)
    mask[box] = 1
    return {"img": np.dstack([mask * 255] * 3), "gt_seg_map": mask, "seg_fields": ["gt_seg_map"]}


@pytest.mark.parametrize(
    ("box", "shrunk"),
    [
        (np.s_[30:70, 60:140], np.s_[40:60, 80:120]),
        (np.s_[60:, :80], np.s_[80:, :40]),  # It stays in its corner.
        (np.s_[30:70, 20:180], np.s_[38:62, 50:150]),  # The margins of 20 may stretch to 50, and no further.
        (np.s_[30:70, :], np.s_[30:70, :]),
        (np.s_[:0], np.s_[:0]),
    ],
)
def test_an_object_shrinks_in_proportion_and_in_place(box, shrunk):
    mask, expected = RandomShrinkObject(1, scale=(0.5, 0.5))(boxed(box))["gt_seg_map"], boxed(shrunk)["gt_seg_map"]
    assert np.abs(np.subtract(cv2.boundingRect(mask), cv2.boundingRect(expected))).max() <= 1


@pytest.mark.parametrize(("rows", "kept"), [(0, 1), (10, 1), (40, 0.5), (100, 0.2)])
def test_large_objects_are_kept_in_inverse_proportion(rows, kept):
    np.random.seed(0)
    results = [RandomSkipLargeObject(0.2)(boxed(np.s_[:rows])) for _ in range(1000)]
    assert np.mean([result is not None for result in results]) == pytest.approx(kept, abs=0.04)


def test_added_weather_is_labelled_seeded_and_in_bgr():
    source = {"img": np.full((40, 50, 3), (200, 120, 40), np.uint8), "sample_idx": 3}
    dark = AddWeather(seed=0, clean=0, weathers=["dark"], severity=(1, 1))
    out = dark(source)
    assert (out["weather"], out["severity"]) == ("dark", 1) and out["img"].mean() < 100
    assert (dark(source)["img"] == out["img"]).all() and (dark(source | {"sample_idx": 4})["img"] != out["img"]).any()
    assert (AddWeather(clean=1)(source)["img"] == source["img"]).all()
    real = AddWeather(clean=0)(source | {"weather": "sand"})
    assert real["weather"] == "sand" and "severity" not in real and (real["img"] == source["img"]).all()


@pytest.mark.parametrize(("size", "repeats"), [(7, 3), (20, 1), (50, 1)])
def test_a_long_epoch_repeats_each_image_alike(size, repeats):
    assert sorted(LongEpochSampler(20, range(size), seed=0)) == sorted(list(range(size)) * repeats)
