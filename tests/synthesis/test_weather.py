import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from mmwxsod.synthesis import effects, fields, looks, resizing
from mmwxsod.synthesis.sampling import Looks
from mmwxsod.synthesis.weather import apply_weather, weather_photo
from mmwxsod.taxonomy import WEATHERS


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def weathered(images, weather, severity, seed=0):
    count = len(images)
    return apply_weather(images, [WEATHERS.index(weather)] * count, torch.full((count,), severity), seeded(seed))


def flat(level, count=16, side=96):
    return torch.full((count, 3, side, side), level)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    labels=st.lists(st.integers(0, 8), min_size=1, max_size=4),
    height=st.integers(1, 70),
    width=st.integers(1, 70),
    severity=st.floats(0, 1),
    dtype=st.sampled_from([torch.float32, torch.float64, torch.bfloat16]),
)
def test_any_batch_stays_in_range_and_clean_images_are_untouched(labels, height, width, severity, dtype):
    images = torch.rand(len(labels), 3, height, width, generator=seeded()).to(dtype)
    before = images.clone()
    result = apply_weather(images, labels, torch.full((len(labels),), severity), seeded())
    assert torch.equal(images, before)
    assert (result.shape, result.dtype) == (images.shape, dtype)
    assert ((result >= 0) & (result <= 1)).all()
    clean = torch.tensor(labels) == 0
    assert torch.equal(result[clean], images[clean])


def test_each_image_of_a_mixed_batch_gets_its_own_class():
    labels = [WEATHERS.index(name) for name in ("light", "clean", "dark", "fog", "dark", "light")]
    means = apply_weather(flat(0.25, 6), labels, torch.ones(6), seeded()).mean((1, 2, 3))
    assert (means - 0.25).round(decimals=3).sign().tolist() == [1, 0, -1, 1, -1, 1]


def test_the_generator_alone_decides_the_look():
    images, labels, severity = flat(0.4, 9, 32), range(9), torch.linspace(0, 1, 9)
    first = apply_weather(images, labels, severity, seeded(1))
    state = torch.get_rng_state()
    with torch.autocast("cpu", torch.bfloat16):
        again = apply_weather(images.to(memory_format=torch.channels_last), labels, severity, seeded(1))
    assert torch.equal(first, again)
    assert torch.equal(state, torch.get_rng_state())
    assert not torch.equal(first, apply_weather(images, labels, severity, seeded(2)))


@pytest.mark.parametrize("weather", WEATHERS[1:])
def test_mild_weather_shows_and_severity_adds_to_it(weather):
    changes = [(weathered(flat(0.3), weather, severity) - 0.3).abs() for severity in (0.0, 0.5, 1.0)]
    assert changes[0].amax((1, 2, 3)).min() > 0.02
    assert changes[0].mean() < changes[1].mean() < changes[2].mean()


@pytest.mark.parametrize("weather", ["rain", "snow", "fog", "light", "rainasnow"])
def test_one_seed_gives_one_look_at_any_resolution(weather):
    small, large = (weathered(torch.full((2, 3, side, side * 3 // 2), 0.2), weather, 0.8) for side in (96, 480))
    assert (F.avg_pool2d(large, 5) - small).abs().mean() < 0.012


def test_the_veil_of_rain_or_snow_is_thinner_than_mild_fog():
    def veil(weather, severity):
        return weathered(flat(0.0), weather, severity).mean((1, 2, 3)).median()

    assert max(veil("rain", 1.0), veil("snow", 1.0)) < veil("fog", 0.0)


def test_streaks_are_longer_than_flakes():
    def elongation(weather):
        grey = weathered(flat(0.2, side=320), weather, 0.6).mean(1)
        return (grey.diff(dim=2).square().mean((1, 2)) / grey.diff(dim=1).square().mean((1, 2))).median()

    assert elongation("rain") > 3 * elongation("snow")


@pytest.mark.parametrize(("weather", "least", "most"), [("dark", 0.12, 0.4), ("light", 1.8, 3.0)])
def test_the_looks_include_a_plain_gain_over_the_whole_usual_range(weather, least, most):
    ramp = torch.linspace(0, 1, 256).expand(300, 3, 4, 256)
    result = apply_weather(ramp, [WEATHERS.index(weather)] * 300, torch.linspace(0, 1, 300), seeded())
    probe = 255 if weather == "dark" else 51
    gains = result[:, :1, :1, probe, None] * 255 / probe
    plain = (result - (ramp * gains).clamp(max=1)).abs().amax((1, 2, 3)) <= 1.01 / 255
    assert plain.float().mean() > 0.2
    assert gains[plain].min() < least + 0.02 and gains[plain].max() > most


def test_even_fog_obeys_koschmieders_law():
    images = torch.rand(1, 3, 20, 30, generator=seeded())
    p = looks.FOG.draw(torch.zeros(1), seeded())
    for name, value in dict(thickness=1, air=0.8, tint=1, uneven=0, slope=0, recession=0, billows=0).items():
        p[name].fill_(value)
    p["grey"].zero_(), p["blur"].zero_()
    torch.testing.assert_close(effects.fog(images.clone(), p, seeded()), images / np.e + 0.8 * (1 - 1 / np.e))


def test_looks_are_drawn_by_share_and_ranges_follow_the_severity():
    ranges = Looks(dict(a=0, b=[(0, 1, 10, 11), (2, 3)]), (3, {}), (1, dict(a=1)))
    p = ranges.draw(torch.full((2000,), 0.5), seeded())
    assert p["a"].mean() == pytest.approx(0.25, abs=0.03)
    assert p["b"].amin(0).flatten().tolist() == pytest.approx([5, 2], abs=0.01)
    assert p["b"].amax(0).flatten().tolist() == pytest.approx([6, 3], abs=0.01)


def test_a_batch_takes_few_kernels_and_never_reads_from_its_device():
    """A meta tensor has no values, so any read raises."""
    calls = []

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if not function.is_view:
                calls.append({arg.device.type for arg in args if isinstance(arg, torch.Tensor)})
            return function(*args, **(kwargs or {}))

    batch = torch.empty(128, 3, 384, 384, device="meta"), [i % 9 for i in range(128)], torch.empty(128, device="meta")
    apply_weather(*batch, seeded())
    with Record():
        assert apply_weather(*batch, seeded()).is_meta
    assert len(calls) < 310
    assert sum("cpu" in devices for devices in calls) <= 2  # The plan of which image gets which effect


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_is_never_waited_for():
    batch = flat(0.4, 18).cuda(), [i % 9 for i in range(18)], torch.rand(18).cuda(), torch.Generator("cuda")
    apply_weather(*batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        result = apply_weather(*batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert result.isfinite().all()


@pytest.mark.parametrize(
    ("images", "labels"),
    [(flat(0.5, 2), [1]), (flat(0.5, 2), [1, -1]), (flat(0.5, 2), [1, 9]), (flat(0.5, 2).byte(), [1, 1])],
)
def test_a_wrong_batch_is_refused(images, labels):
    with pytest.raises(ValueError):
        apply_weather(images, labels, torch.zeros(2), seeded())


def test_a_photo_keeps_its_levels_and_its_channels():
    photo = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)[::-1]
    assert np.array_equal(weather_photo(photo, "clean", 0), photo)
    batch = torch.tensor(photo.copy()).permute(2, 0, 1)[None] / 255
    expected = weathered(batch, "fog", 0.5, seed=3)[0].permute(1, 2, 0).numpy() * 255
    assert np.abs(weather_photo(photo, "fog", 0.5, seed=3) - expected).max() < 0.501


@pytest.mark.parametrize(("width", "stretch", "angle"), [(4, 1, 0.3), (3, 3, -0.6), (2.5, 12, 0.25), (6, 2, 1.1)])
def test_grain_correlates_as_noise_under_a_turned_gaussian_blur_does(width, stretch, angle):
    shapes = (torch.full((2, 3, 1, 1), float(value)) for value in (width, stretch, angle))
    noise = fields.grain(*shapes, (384, 384), seeded())
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.98), abs=0.015)  # Interpolating loses 2%.
    for x, y in ((1, 0), (0, 2), (1, 2), (-1, 2), (-2, 8), (2, 1)):
        across, along = x * np.cos(angle) + y * np.sin(angle), (y * np.cos(angle) - x * np.sin(angle)) / stretch
        expected = np.exp(-(across**2 + along**2) / (2 * width / 3) ** 2)
        assert (noise * noise.roll((y, x), (2, 3))).mean() / noise.var() == pytest.approx(expected, abs=0.035)


@given(old=st.tuples(*[st.integers(1, 20)] * 2), new=st.tuples(*[st.integers(20, 50)] * 2), top=st.integers(0, 19))
def test_a_strip_of_a_resized_field_is_that_of_torchs_bilinear(old, new, top):
    field, rows = torch.rand(2, 3, *old, generator=seeded()), slice(top, top + 7)
    expected = F.interpolate(field, new, mode="bilinear")[:, :, rows]
    torch.testing.assert_close(resizing.resize(field, new, rows), expected)


@pytest.mark.parametrize("weather", ["rain", "snow", "fog", "light"])
def test_strips_leave_no_trace(weather, monkeypatch):
    images = torch.rand(6, 3, 200, 300, generator=seeded())
    whole = weathered(images, weather, 0.8)
    monkeypatch.setattr(resizing, "_STRIP_PIXELS", 300 * 37)
    torch.testing.assert_close(weathered(images, weather, 0.8), whole)


@pytest.mark.parametrize("weather", ["snowafog", "dark", "light"])
def test_a_large_photo_is_the_only_large_tensor(weather, monkeypatch):
    monkeypatch.setattr(effects, "_needed", lambda *_: True)
    photo, sizes = np.zeros((2000, 2600, 3), np.uint8), {}

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor) and result.is_floating_point():
                storage = result.untyped_storage()
                sizes[storage.data_ptr()] = max(storage.nbytes(), sizes.get(storage.data_ptr(), 0))
            return result

    with Record():
        weather_photo(photo, weather, 0.5)
    assert [size for size in sizes.values() if size >= 4 * photo[..., 0].size] == [4 * photo.size]
