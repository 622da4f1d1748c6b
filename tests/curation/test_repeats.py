import cv2
import numpy as np
from skimage import data

from mmwxsod.curation.repeats import fingerprint, group_repeats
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
