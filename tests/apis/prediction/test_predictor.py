import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np
import pytest
import torch
from mmcv.transforms import Compose
from mmengine.registry import DefaultScope
from PIL import Image

from mmwxsod import Predictor
from mmwxsod.apis.config import load_config
from mmwxsod.apis.prediction import predictor as module
from mmwxsod.checkpoint.formats import read_checkpoint, write_checkpoint
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.deploy.backend import Backend
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import write_image
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.overlap import Budget


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one.saliency, other.saliency, atol=1e-4)
        assert one.weather_scores == pytest.approx(other.weather_scores, abs=1e-4)
        assert one.severity == pytest.approx(other.severity, abs=1e-4)


def test_importing_and_planning_load_no_torch():
    code = "import sys, mmwxsod, mmwxsod.apis.prediction.job; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_matches_the_unfolded_model_behind_the_test_pipeline(tiny, predictor, photos, tmp_path):
    model = load_model(tiny).model
    steps = load_config("wfanet_narrow_1xb16-5e_demo-96x96").test_pipeline
    with DefaultScope.overwrite_default_scope("mmseg"):
        pipeline = Compose([step for step in steps if step["type"] != "LoadAnnotations"])
    for photo in photos[::3]:
        write_image(path := tmp_path / "photo.png", photo)
        packed = pipeline({"img_path": str(path)})
        with torch.no_grad():
            (sample,) = model.test_step({name: [value] for name, value in packed.items()})
        prediction = predictor(path)
        assert prediction.saliency.dtype == np.float32 and prediction.saliency.std() > 0.02
        np.testing.assert_allclose(prediction.saliency, sample.seg_logits.data.softmax(0)[1], atol=1e-4)
        np.testing.assert_allclose(list(prediction.weather_scores.values()), sample.pred_weather_scores, atol=1e-4)
        assert prediction.weather == WEATHERS[sample.pred_weather_scores.argmax()]
        assert prediction.severity == pytest.approx(sample.pred_severity.item(), abs=1e-4)


def test_every_kind_of_input_and_batch_gives_one_result(tiny, predictor, photos, tmp_path):
    write_image(path := tmp_path / "photo.png", photos[0])
    flipped_twice = np.ascontiguousarray(photos[0][..., ::-1])[..., ::-1]
    assert_same(predictor([path, str(path), Image.open(path), flipped_twice]), [predictor(photos[0])] * 4)
    assert_same(Predictor(tiny, "cpu", "fp32", batch_size=3)(photos), map(predictor, photos))
    assert predictor([]) == []


def test_the_fast_path_is_close(tiny, predictor, photos):
    assert np.abs(Predictor(tiny)(photos[0]).saliency - predictor(photos[0]).saliency).mean() < 0.02


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (20, 40_000)])
def test_black_photos_of_any_shape(predictor, size):
    saliency = predictor(np.zeros((*size, 3), np.uint8)).saliency
    assert saliency.shape == size and 0 <= saliency.min() <= saliency.max() <= 1


def test_a_stream_reads_a_little_ahead_and_survives_a_reused_buffer(predictor, photos):
    buffer, drawn = np.empty((40, 40, 3), np.uint8), []

    def camera():
        for photo in cycle(photos):
            buffer[:] = photo[:40, :40]
            drawn.append(1)
            yield buffer

    assert_same(islice(predictor.stream(camera()), 7), [predictor(photo[:40, :40]) for photo in photos])
    assert len(drawn) <= 7 + 5 * predictor.backend.batch_size


def test_an_unreadable_file_in_a_batch_shifts_no_other(tiny, predictor, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "PIXELS_TO_KEEP", 0)  # so that the file is decoded again
    write_image(path := tmp_path / "photo.png", photos[1])
    sources = [photos[0], tmp_path / "gone.png", path, *[tmp_path / "gone.png"] * 3, photos[2]]
    futures = list(Predictor(tiny, "cpu", "fp32", batch_size=3).map(lambda *given: given, sources))
    assert "gone.png" in str(futures[1].exception())
    indices, predictions, pixels = zip(*(future.result() for future in futures if not future.exception()), strict=True)
    assert indices == (0, 2, 6) and all(map(np.array_equal, pixels, photos))
    assert_same(predictions, predictor(photos[:3]))


def test_threads_can_share_it(predictor, photos):
    with ThreadPoolExecutor(4) as pool:
        assert_same(pool.map(predictor, photos * 2), predictor(photos * 2))


def test_a_budget_is_exceeded_only_by_one_taker_alone():
    budget, held, seen, lock = Budget(10), [], [], threading.Lock()

    def work(amount):
        with budget.take(amount):
            with lock:
                held.append(amount)
                seen.append(list(held))
            time.sleep(0.005)
            with lock:
                held.remove(amount)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [4, 4, 25, 4, 1, 9] * 4))
    assert all(sum(amounts) <= 10 or amounts == [25] for amounts in seen) and max(map(len, seen)) > 1


def test_a_model_with_no_input_size_or_weather(tiny, photos, tmp_path):
    checkpoint = read_checkpoint(tiny)
    checkpoint["meta"]["mmwxsod"]["input_size"] = checkpoint["meta"]["mmwxsod"]["model"]["auxiliary_head"] = None
    checkpoint["state_dict"] = {key: x for key, x in checkpoint["state_dict"].items() if "auxiliary" not in key}
    write_checkpoint(tmp_path / "plain.pth", checkpoint)
    tiniest, usual = Predictor(tmp_path / "plain.pth", batch_size=4)([photos[0][:1, :1], photos[3]])
    assert tiniest.saliency.shape == (1, 1) and usual.network_saliency.shape == photos[3].shape[:2]
    assert usual.weather is usual.weather_scores is usual.severity is None


def test_a_plain_function_serves_as_the_network_and_the_box_is_in_the_photos_pixels():
    predictor = Predictor(Backend(lambda pixels: {"saliency": pixels[..., 0] / np.float32(255)}, (50, 100)))
    photo = np.zeros((200, 200, 3), np.uint8)
    assert (predictor(photo).box, predictor(photo).area) == (None, 0)
    photo[40:120, 150:] = 255
    (prediction,) = predictor([photo])
    assert prediction.box == (150, 40, 200, 120) and prediction.area == pytest.approx(0.1)


def test_wrong_arguments_are_named(tiny, predictor):
    for array in np.zeros((4, 4, 3)), np.zeros((4, 4), np.uint8), np.zeros((0, 4, 3), np.uint8):
        with pytest.raises(MMWXSODError, match="RGB uint8"):
            predictor(array)
    with pytest.raises(TypeError, match="iterable"):
        next(predictor.stream("photo.jpg"))
    for options, cause in ({"device": "gpu"}, "not 'gpu'"), ({"device": "cuda:99"}, "no cuda"), ({"workers": 0}, "1"):
        with pytest.raises(MMWXSODError, match=cause):
            Predictor(tiny, **options)


def test_a_thread_that_holds_some_of_a_budget_does_not_wait_for_more():
    budget, done = Budget(10), threading.Event()

    def take_twice():
        with budget.take(8), budget.take(8):
            done.set()

    threading.Thread(target=take_twice, daemon=True).start()
    assert done.wait(5)
