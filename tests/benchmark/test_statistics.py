import numpy as np
import pytest
from scipy import stats

from mmwxsod.benchmark import score_arrays
from mmwxsod.benchmark.leads import find_leads
from mmwxsod.benchmark.measures import measure
from mmwxsod.benchmark.results import MeanResult
from mmwxsod.benchmark.statistics import Bootstrap, interval
from mmwxsod.benchmark.summary import terms_of
from mmwxsod.errors import MMWXSODError


def scored(dataset, intervals=True):
    names, maps, masks = dataset
    return score_arrays(maps, masks, names, intervals=intervals)


def width(bounds):
    return bounds[1] - bounds[0]


def test_intervals_match_scipys_bootstrap(make_set):
    dataset = make_set(120)
    result = scored(dataset)
    f_curves = np.array([measure(*pair).curves[2] for pair in zip(*dataset[1:], strict=True)])
    statistics = {key: lambda rows, key=key: result.per_image[key][rows].mean() for key in ("mae", "s", "e_mean")}
    statistics["f_max"] = lambda rows: f_curves[rows].mean(axis=0).max()
    for key, statistic in statistics.items():
        options = dict(n_resamples=3000, method="percentile", random_state=1)
        expected = stats.bootstrap([np.arange(120)], statistic, **options).confidence_interval
        assert result.intervals()[key] == pytest.approx(tuple(expected), abs=0.06 * width(expected))
    assert result.intervals() == scored(dataset).intervals()


def test_scenes_that_share_bins_keep_the_interval(make_set):
    _, maps, masks = make_set(1000)
    bootstrap, s = Bootstrap(bins=256), []
    for scene, pair in enumerate(zip(maps, masks, strict=True)):
        measures = measure(*pair)
        bootstrap.add(terms_of(measures), str(scene))
        s.append(measures.s)
    expected = stats.norm.interval(0.95, np.mean(s), stats.sem(s))
    assert interval(bootstrap.replicates()["s"]) == pytest.approx(expected, abs=0.1 * width(expected))


def test_repeating_a_scene_in_other_weathers_adds_no_certainty(make_set):
    _, maps, masks = make_set(30)
    names = [f"{scene}_{weather}" for weather in ("fog", "rain", "snow") for scene in range(30)]
    once, thrice = scored((names[:30], maps, masks)), scored((names, maps * 3, masks * 3), "by_group")
    assert thrice.intervals()["s"] == pytest.approx(once.intervals()["s"], abs=1e-6)
    assert thrice.intervals("rain") == once.intervals()


def test_the_paired_test_sees_a_gap_that_the_intervals_hide(make_set):
    better, worse = scored(make_set(100, noise=0.3)), scored(make_set(100, noise=0.31))
    assert worse.intervals()["s"].high > better.intervals()["s"].low
    test = better.compare(worse)["s"]
    gaps = better.per_image["s"] - worse.per_image["s"]
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert test.difference == pytest.approx(gaps.mean())
    assert (test.low, test.high) == pytest.approx(tuple(expected), abs=0.08 * width(expected))
    assert test.p < 0.002
    assert worse.compare(better)["s"] == pytest.approx((-test.difference, -test.high, -test.low, test.p))
    assert set(better.compare(better).values()) == {(0, 0, 0, 1)}


@pytest.mark.parametrize("seed", range(4))
def test_p_values_match_a_paired_t_test(make_set, seed):
    names, maps, masks = make_set(100, seed=seed)
    random = np.random.default_rng(seed)
    first, second = (scored((names, [m ^ random.integers(32, size=m.shape) for m in maps], masks)) for _ in range(2))
    expected = stats.ttest_rel(first.per_image["s"], second.per_image["s"]).pvalue
    assert first.compare(second)["s"].p == pytest.approx(expected, abs=0.06)


def test_a_lead_is_significant_where_a_t_test_finds_it_so(make_set):
    names, maps, masks = make_set(60)
    random = np.random.default_rng(0)
    results = {"worst": scored(make_set(60, noise=0.5))}
    results |= {name: scored((names, [m ^ random.integers(32, size=m.shape) for m in maps], masks)) for name in "ab"}
    best, second, last = sorted(results, key=lambda name: -results[name].per_image["s"].mean())
    leads = find_leads(results)["s"]
    assert list(leads) == [best, second, last] and leads[last] is None
    for method, following, significant in ((best, second, False), (second, last, True)):
        expected = stats.ttest_rel(results[method].per_image["s"], results[following].per_image["s"]).pvalue
        assert leads[method].against == following and leads[method].p == pytest.approx(expected, abs=0.06)
        assert leads[method].significant == significant == (expected < 0.05)


def test_runs_are_averaged_image_by_image(make_set):
    runs = [scored(make_set(60, noise=noise)) for noise in (0.2, 0.3, 0.6)]
    mean, s = MeanResult(runs), np.array([run.per_image["s"] for run in runs])
    score = mean.scores()["all"]["s"]
    assert (score, score.deviation) == pytest.approx((s.mean(), stats.tstd(s.mean(axis=1))))
    expected = stats.norm.interval(0.95, s.mean(), stats.sem(s.mean(axis=0)))
    assert mean.intervals()["s"] == pytest.approx(expected, abs=0.1 * width(expected))
    assert mean.compare(runs[0])["s"].difference == pytest.approx(s.mean() - s[0].mean())


def test_what_cannot_be_tested_says_so(make_set):
    few, enough = scored(make_set(9)), scored(make_set(10))
    assert few.intervals() == few.compare(few) == {}
    for call, message in (
        (lambda: enough.compare(few), "same masks"),
        (lambda: enough.compare(scored(make_set(10, seed=1), False)), "same masks|intervals=True"),
        (lambda: scored(make_set(10), False).intervals(), "intervals=True"),
        (lambda: enough.intervals("fog"), "intervals='by_group'"),
        (lambda: enough.intervals("hail"), "No image is in the group 'hail'"),
    ):
        with pytest.raises(MMWXSODError, match=message):
            call()
