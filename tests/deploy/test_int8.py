import os
import subprocess
import sys

import numpy as np
import pytest

from mmwxsod import Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import write_image

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from mmwxsod.deploy import int8_export  # noqa: E402
from mmwxsod.deploy.int8 import quantize  # noqa: E402

GRAPH = """
<ir_version: 9, opset_import: ["": 18], metadata_props: ["weathers": "[]"]>
net (uint8[batch, 16, 16, 3] pixels) => (float[batch, 16, 16] saliency) <int64[1] last = {3}> {
    x = Cast<to = 1>(pixels)
    wide = MatMul(x, widen)
    turned = Transpose<perm = [1, 0]>(linear)
    mixed = MatMul(wide, turned)
    copied = MatMul(mixed, identity)
    maps = Transpose<perm = [0, 3, 1, 2]>(copied)
    active = Relu(maps)
    convolved = Conv<pads = [1, 1, 1, 1]>(active, kernel)
    rows = Transpose<perm = [0, 2, 3, 1]>(convolved)
    logits = ReduceMean<keepdims = 0>(rows, last)
    saliency = Sigmoid(logits)
}
"""


@pytest.fixture
def model():
    """One Linear and one convolution are large. The Linear reads a channel 200 times the others, and a dead one."""
    rng, model = np.random.default_rng(0), onnx.parser.parse_model(GRAPH)
    gains = np.array([200, 0, *[1] * 62])
    weights = {
        "widen": rng.normal(size=(3, 64)) / 255 * gains,
        "linear": rng.normal(size=(64, 64)) / 8 / np.maximum(gains, 1),
        "identity": np.eye(64),
        "kernel": rng.normal(size=(64, 64, 3, 3)) / 4,
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x.astype("f4"), name) for name, x in weights.items())
    return model


@pytest.fixture
def noise(tmp_path):
    for index, photo in enumerate(np.random.default_rng(1).integers(256, size=(16, 16, 16, 3), dtype="u1")):
        write_image(tmp_path / f"photos/{index}.png", photo)
    return int8_export.choose_photos(tmp_path / "photos")


def saliency(model, pixels):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"pixels": pixels})[0]


def test_the_large_layers_become_standard_int8_and_an_outlier_channel_costs_nothing(model):
    pixels = np.random.default_rng(2).integers(256, size=(12, 16, 16, 3), dtype="u1")
    expected, size = saliency(model, pixels[8:]), model.ByteSize()
    assert quantize(model, pixels[:8]) == 2
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""} and model.ByteSize() < size / 2.5
    assert expected.std() > 0.03 and np.abs(saliency(model, pixels[8:]) - expected).mean() < 0.003


def test_a_checked_file_predicts(model, noise, tmp_path):
    onnx.save(model, path := tmp_path / "m.onnx")
    expected = Predictor(path, precision="fp32")(noise[1]).saliency
    assert 0 < int8_export.write_int8(path, noise, (16, 16), "m.onnx") < 0.02
    assert 0 < np.abs(Predictor(path)(noise[1]).saliency - expected).mean() < 0.005


def test_photos_unlike_those_held_out_are_refused(model, noise, tmp_path):
    onnx.save(model, path := tmp_path / "m.onnx")
    for photo in noise[::2]:
        write_image(photo, np.full((16, 16, 3), 9, np.uint8))
    with pytest.raises(MMWXSODError, match="8 photos held out, its maps stray"):
        int8_export.write_int8(path, noise, (16, 16), "m.onnx")
    noise[0].unlink()
    with pytest.raises(MMWXSODError, match="holds 15"):
        int8_export.choose_photos(tmp_path / "photos")


def test_onnx_runtime_starts_no_telemetry(tmp_path):
    """It would keep a device's id, and a queue of events to upload, in the home folder."""
    program = "import os, mmwxsod.deploy.int8_export; assert 'ORT_DISABLE_TELEMETRY' not in os.environ"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    subprocess.run([sys.executable, "-c", program], env=env | {"HOME": str(tmp_path)}, check=True)
    assert not any(tmp_path.iterdir())


def test_other_files_are_named(model, tmp_path):
    model.ClearField("metadata_props")
    for data, device, cause in (
        (model.SerializeToString(), None, "not a model that `mmwxsod export` wrote"),
        (model.SerializeToString()[:999], None, "damaged"),
        (b"", None, "damaged"),
        (b"", "cuda", "runs on the CPU"),
    ):
        (tmp_path / "m.onnx").write_bytes(data)
        with pytest.raises(MMWXSODError, match=rf"m\.onnx .*{cause}"):
            Predictor(tmp_path / "m.onnx", device)
