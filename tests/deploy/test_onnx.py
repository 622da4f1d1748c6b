import json
import re
from pathlib import Path

import numpy as np
import pytest

import mmwxsod
from mmwxsod.cli import main
from mmwxsod.deploy import onnx_export
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_map, write_image
from mmwxsod.synthesis.scenes import draw_scene

onnxruntime = pytest.importorskip("onnxruntime")


def test_onnx_runtime_agrees_with_the_predictor_at_another_batch(tiny, tmp_path, monkeypatch):
    path, rng = tmp_path / "lite.onnx", np.random.default_rng(5)
    assert main(["export", "--model", tiny, "-o", str(path)]) == 0
    photos = [draw_scene(96, 96, rng)[0] for _ in range(5)]
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(["saliency", "weather", "severity"], {"pixels": np.stack(photos)})
    weathers = json.loads(session.get_modelmeta().custom_metadata_map["weathers"])
    for expected, saliency, weather, severity in zip(
        mmwxsod.Predictor(tiny, "cpu", "fp32")(photos), *outputs, strict=True
    ):
        np.testing.assert_allclose(saliency, expected.saliency, atol=2e-4)
        assert dict(zip(weathers, weather, strict=True)) == pytest.approx(expected.weather_scores, abs=2e-4)
        assert severity == pytest.approx(expected.severity, abs=2e-4)
    ours, exported = (mmwxsod.Predictor(model, "cpu", "fp32")(photos[0]) for model in (tiny, path))
    np.testing.assert_allclose(exported.saliency, ours.saliency, atol=2e-4)
    assert exported.weather_scores == pytest.approx(ours.weather_scores, abs=2e-4)
    assert exported.severity == pytest.approx(ours.severity, abs=2e-4)
    assert list(tmp_path.iterdir()) == [path] and str(Path(mmwxsod.__file__).parent).encode() not in path.read_bytes()

    monkeypatch.chdir(tmp_path)
    write_image("photo.jpg", draw_scene(150, 200, rng)[0])
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.S)[1]
    exec(example, {})
    expected = mmwxsod.Predictor(tiny, "cpu", "fp32")("photo.jpg").saliency
    assert "mmwxsod" not in example and np.abs(read_map("map.png") / 255 - expected).mean() < expected.std() / 4


@pytest.mark.filterwarnings("ignore")
def test_the_older_exporter_works_and_a_file_that_fails_its_check_replaces_nothing(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_export, "_USE_DYNAMO", False)
    path = tmp_path / "tiny.onnx"
    assert onnx_export.export_onnx(tiny, path, (64, 128)) < 2e-4
    monkeypatch.setattr(onnx_export, "TOLERANCE", -1)
    with pytest.raises(MMWXSODError, match="not written"):
        onnx_export.export_onnx(tiny, path)
    assert onnxruntime.InferenceSession(path).get_inputs()[0].shape == ["batch", 64, 128, 3]
