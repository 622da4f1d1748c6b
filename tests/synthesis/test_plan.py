from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwxsod.errors import MMWXSODError
from mmwxsod.synthesis.plan import deal_weather, split_scenes
from mmwxsod.taxonomy import WEATHERS


def test_a_plan_follows_the_paper():
    splits = split_scenes([[scene] for scene in range(5000)], seed=0)
    assert Counter(splits) == {"train_sys": 3500, "test_sys": 1500}
    counts, lengths = {split: Counter() for split in splits}, {split: set() for split in splits}
    for split, views in zip(splits, deal_weather(splits, 0, clean=False), strict=True):
        weathers = [view.weather for view in views]
        assert len(set(weathers)) == len(weathers)
        counts[split].update(weathers)
        lengths[split].add(len(set(weathers) - {"clean"}) if split == "train_sys" else len(weathers))
    assert lengths == {"train_sys": {2, 3, 4, 5}, "test_sys": {1}}
    assert counts["train_sys"].total() == pytest.approx(12891, rel=0.02)
    assert counts["train_sys"].pop("clean") == pytest.approx(631, rel=0.1)
    assert set(counts["test_sys"]) == set(WEATHERS)
    assert all(max(count.values()) - min(count.values()) <= 1 for count in counts.values())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=30), st.integers())
def test_repeats_stay_together_and_no_split_is_empty(sizes, seed):
    scenes = iter(range(sum(sizes)))
    groups = [[next(scenes) for _ in range(size)] for size in sizes]
    splits = split_scenes(groups, seed)
    assert set(splits) == {"train_sys", "test_sys"}
    assert all(len({splits[scene] for scene in group}) == 1 for group in groups)


def test_one_photo_cannot_be_split():
    with pytest.raises(MMWXSODError, match="two different photos"):
        split_scenes([[0, 1, 2]], 0)
