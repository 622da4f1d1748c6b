"""Which scene goes to which split, in which weather: section 3.1 of the paper."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mmwxsod.errors import MMWXSODError
from mmwxsod.taxonomy import SPLITS, WEATHERS

TRAIN, TEST = SPLITS[:2]
TEST_SHARE = 0.3
WEATHERS_PER_SCENE = (2, 5)
KEEP_CLEAN = 0.18  # Table 3: 631 clean images beside 12,260 in weather, which come from about 3,500 scenes


class View(NamedTuple):
    """One image of a scene."""

    weather: str
    severity: float
    seed: int


def split_scenes(groups: Sequence[Sequence[int]], seed: int) -> list[str]:
    """Each scene's split. A group holds the repeats of one photo, and is never divided."""
    if len(groups) < 2:
        raise MMWXSODError("A dataset needs at least two different photos: one to train on and one to test on.")
    shuffled = random.Random(f"split {seed}").sample(groups, len(groups))
    splits = [TRAIN] * sum(map(len, groups))
    wanted = round(TEST_SHARE * len(splits))
    # Single photos go first, so that the test split has no repeats unless there is little else.
    for group in sorted(shuffled, key=len)[:-1]:
        if wanted > 0:
            wanted -= len(group)
            for scene in group:
                splits[scene] = TEST
    return splits


def deal_weather(splits: Sequence[str], seed: int, clean: bool) -> Iterator[list[View]]:
    """Each scene's views. A scene takes the weathers that its split has used least, so counts differ by at most one."""
    rng = random.Random(f"weather {seed}")
    used = {TRAIN: dict.fromkeys(WEATHERS[1:], 0), TEST: dict.fromkeys(WEATHERS, 0)}
    for split in splits:
        counts = used[split]
        weathers = sorted(counts, key=lambda name: (counts[name], rng.random()))
        weathers = weathers[: rng.randint(*WEATHERS_PER_SCENE) if split == TRAIN else 1]
        for weather in weathers:
            counts[weather] += 1
        if split == TRAIN and rng.random() < KEEP_CLEAN:
            weathers.append("clean")
        yield [
            View(weather, 0.0 if weather == "clean" else round(rng.random(), 3), rng.getrandbits(32))
            for weather in (["clean"] if clean else weathers)
        ]
