import tracemalloc

import numpy as np
import pytest

from mmwxsod.benchmark import score_arrays, score_folders
from mmwxsod.benchmark.measures import measure
from mmwxsod.benchmark.summary import GroupedSummary, Summary
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import write_image
from mmwxsod.taxonomy import WEATHERS


def test_groups_are_the_scores_of_their_own_images(make_set):
    names, maps, masks = make_set(27)
    names[0] = "no weather"
    scores = score_arrays(maps, masks, names).scores(by_size=True)
    assert tuple(scores["by_weather"]) == WEATHERS
    assert scores["by_weather"]["clean"]["n"] == 2
    assert scores["by_weather"]["fog"] == score_arrays(maps[3::9], masks[3::9]).scores()["all"]
    small = [index for index, mask in enumerate(masks) if (mask > 0).mean() <= 0.05]
    assert scores["by_size"]["small"] == score_arrays(np.array(maps)[small], np.array(masks)[small]).scores()["all"]
    assert list(scores["by_size"]) == ["small", "middle", "large"]


def test_order_does_not_matter(make_set):
    _, maps, masks = make_set(12)
    forward, backward = score_arrays(maps, masks), score_arrays(maps[::-1], masks[::-1])
    assert forward.scores()["all"] == pytest.approx(backward.scores()["all"], abs=1e-14)
    assert forward.per_image["s"].tolist() == backward.per_image["s"].tolist()[::-1]
    for key in ("mae", "s", "f_adp", "f_mean", "e_adp", "e_mean"):
        assert forward.per_image[key].mean() == pytest.approx(forward.scores()["all"][key])


def test_weighted_f_is_reported_only_if_every_image_has_it(make_set):
    _, (prediction,), (mask,) = make_set(1)
    summary = GroupedSummary()
    summary.add(measure(prediction, mask, weighted_f=True), "hail")
    summary.add(measure(prediction, mask))
    assert "wf" in summary.scores()["by_weather"]["hail"]
    assert "wf" not in summary.scores()["all"]
    with pytest.raises(MMWXSODError, match="no images"):
        Summary().scores()


@pytest.mark.parametrize("convert", [lambda a: a / 255, lambda a: (a / 255).astype("f2"), lambda a: a.tolist()])
def test_floats_integers_and_bools_are_their_8_bit_twins(make_set, convert):
    _, maps, masks = make_set(3)
    twin = score_arrays(maps, masks).scores()
    assert score_arrays(map(convert, maps), map(convert, masks)).scores() == twin
    assert score_arrays(np.stack(maps), np.stack(masks) > 0).scores() == twin


ONE = np.ones((4, 4), np.uint8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "no images"),
        (([ONE, ONE], [ONE]), "differ in number"),
        (([ONE], [ONE, ONE]), "differ in number"),
        (([ONE], [ONE], ["a", "b"]), "2 names for 1"),
        (([ONE, ONE], [ONE, ONE], ["a"]), "1 names for 2"),
        ((ONE, ONE), "list or a stack"),
        (([ONE * 2.5], [ONE]), r"Map 0 is float64, so it must lie in 0\.\.1"),
        (([ONE], [ONE * np.nan], ["a"]), "Mask a .* nan"),
        (([ONE.astype(int) * 300], [ONE]), r"0\.\.255"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(MMWXSODError, match=message):
        score_arrays(*arguments)


def test_folders_score_as_their_arrays(tmp_path, make_set):
    names, maps, masks = make_set(150)  # More batches than are ever in flight.
    for name, prediction, mask in zip(names, maps, masks, strict=True):
        write_image(tmp_path / "ours" / f"{name}.png", prediction)
        write_image(tmp_path / "gt" / f"{name}.png", mask)
    result = score_folders(str(tmp_path / "ours"), tmp_path / "gt")["ours"]
    assert result.names == names
    assert result.scores() == score_arrays(maps, masks, names).scores()


def test_memory_grows_only_by_the_scores(make_set):
    _, (prediction,), (mask,) = make_set(1)

    def peak(count):
        tracemalloc.start()
        score_arrays([prediction] * count, [mask] * count)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1100) - peak(100) < 1000 * 400  # An image's curves alone are 8,000 bytes.
