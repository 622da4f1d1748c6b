from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from skimage import data

from mmwxsod.curation import repeats
from mmwxsod.curation.repeats import Fingerprint, fingerprint, group_repeats
from mmwxsod.synthesis.scenes import draw_scene
from mmwxsod.synthesis.weather import weather_photo

PHOTOS = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]


def test_a_small_recompressed_copy_is_a_repeat_whatever_its_mask():
    small = cv2.resize(PHOTOS[1], None, fx=0.4, fy=0.4)
    copy = cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], cv2.IMREAD_COLOR)
    assert group_repeats([fingerprint(photo, None) for photo in [*PHOTOS, copy]]) == [[0], [1, 4], [2], [3]]


def test_with_one_mask_weather_hides_no_repeat_and_makes_none():
    mask = cv2.circle(np.zeros((90, 90), np.uint8), (40, 40), 25, 255, -1)
    weathers = ("clean", "light", "dark", "rainafog")
    prints = [fingerprint(weather_photo(photo, name, 0.6), mask) for photo in PHOTOS[:2] for name in weathers]
    assert group_repeats(prints) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_shared_frame_or_blankness_is_no_repeat():
    framed = [np.pad(cv2.resize(photo, (200, 200)) // 8, ((8,), (8,), (0,)), constant_values=255) for photo in PHOTOS]
    blank = [np.full((9, 9, 3), level, np.uint8) for level in (0, 200)]
    assert len(group_repeats([fingerprint(photo, None) for photo in framed + blank])) == 6


def test_repeats_are_found_across_tiles_and_drawn_scenes_all_differ():
    prints = [fingerprint(*draw_scene(40, 40, np.random.default_rng(seed))) for seed in range(1100)]
    groups = group_repeats([*prints, prints[3], prints[1050], prints[3]])
    assert [group for group in groups if len(group) > 1] == [[3, 1100, 1102], [1050, 1101]]
    assert len(groups) == 1100


def test_a_mirrored_copy_is_a_repeat_and_in_weather_its_mask_must_be_mirrored_too():
    mask = cv2.circle(np.zeros((90, 90), np.uint8), (30, 40), 25, 255, -1)
    mirrored = np.ascontiguousarray(PHOTOS[2][:, ::-1])
    assert group_repeats([fingerprint(photo, None) for photo in [*PHOTOS, mirrored]]) == [[0], [1], [2, 4], [3]]
    original, glaring = fingerprint(PHOTOS[2], mask), weather_photo(mirrored, "light", 1)
    assert group_repeats([original, fingerprint(glaring, mask[:, ::-1])]) == [[0, 1]]
    assert group_repeats([original, fingerprint(glaring, mask)]) == [[0], [1]]


def made_up(count, cameras, spread, masks, seed=0):
    """Each camera's background plus noise of up to `spread`, with one of `masks` blobs, a little off. Some mirrored."""
    rng = np.random.default_rng(seed)
    structures = rng.standard_normal((cameras, 256), np.float32)[rng.integers(cameras, size=count)]
    structures += rng.standard_normal((count, 256), np.float32) * rng.uniform(*spread, (count, 1)).astype(np.float32)
    structures /= np.linalg.norm(structures, axis=1, keepdims=True)
    x, y, width, height = rng.uniform((2, 2, 1, 1), (14, 14, 5, 5), (masks, 4)).astype(np.float32).T[..., None, None]
    down, across = np.ogrid[:16, :16]
    blobs = 250 * (2 - np.hypot((across - x) / width, (down - y) / height)).clip(0, 1)
    outlines = (blobs[rng.integers(masks, size=count)] * rng.uniform(0.97, 1, (count, 1, 1))).astype(np.uint8)
    prints = map(Fingerprint, structures.astype(np.float16), outlines)
    return [mirror(each) if rng.random() < 0.2 else each for each in prints]


def mirror(each):
    return Fingerprint(each.structure * np.tile(np.float16([1, -1]), 128), each.outline[:, ::-1])


def every_pair(prints):
    structures, outlines = (np.array(part, float).reshape(len(prints), -1) for part in zip(*prints, strict=True))
    same = np.zeros((len(prints),) * 2, bool)
    for others in (prints, map(mirror, prints)):
        theirs, their_outlines = (np.array(part, float).reshape(len(prints), -1) for part in zip(*others, strict=True))
        likeness, gaps = structures @ theirs.T, cdist(outlines, their_outlines, "cityblock")
        same |= (likeness >= 0.95) | (likeness >= 0.5) & (gaps < 0.01 * outlines.sum(1, keepdims=True))
    count, labels = connected_components(np.triu(same), directed=False)
    return sorted(np.flatnonzero(labels == label).tolist() for label in range(count))


@settings(max_examples=30)
@given(
    count=st.integers(1, 250),
    cameras=st.sampled_from([1, 3, 100]),
    spread=st.sampled_from([(0, 0.1), (0.1, 0.4), (0.22, 0.26), (0.3, 0.6), (0.9, 1.2)]),
    masks=st.sampled_from([1, 20, 2000]),
    seed=st.integers(0, 99),
)
def test_the_groups_are_those_of_comparing_every_pair(count, cameras, spread, masks, seed):
    prints = made_up(251 - count, cameras, spread, masks, seed)
    prints[0] = Fingerprint(np.zeros(256, np.float16), np.zeros((16, 16), np.uint8))
    with patch.multiple(repeats, _ROWS=8, _COLUMNS=50, _OUTLINES=99, _BUCKET=8):
        assert group_repeats(prints) == every_pair(prints)


@pytest.mark.parametrize(
    ("cameras", "spread", "masks"), [(1, (0.1, 0.25), 9999), (4, (0, 0.2), 9999), (1, (0.4, 0.6), 1)]
)
def test_fixed_cameras_take_comparisons_in_proportion_to_their_photos(cameras, spread, masks):
    def comparisons(count):
        compare = repeats._Search._compare
        with patch.object(repeats._Search, "_compare", autospec=True, side_effect=compare) as spy:
            assert len(group_repeats(made_up(count, cameras, spread, masks))) == cameras
        return sum(len(call.args[1]) * len(call.args[2]) for call in spy.call_args_list)

    with patch.object(repeats, "_ROWS", 32):
        assert comparisons(4000) < 6 * comparisons(1000)


def test_no_photos_make_no_groups():
    assert group_repeats([]) == []
