"""The demo page and its API, through a running server."""

import base64
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from mmwxsod.apis.prediction.formats import FORMATS, Format
from mmwxsod.apis.prediction.predictor import Prediction, Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_alpha, read_image
from mmwxsod.synthesis.weather import weather_photo

pytest.importorskip("fastapi")
httpx = pytest.importorskip("httpx")

from mmwxsod.cli._page.chooser import Chooser  # noqa: E402
from mmwxsod.cli._page.server import Server  # noqa: E402


@contextmanager
def serving(load, model="runs/mine.pth"):
    server = Server(Chooser(model, load), "127.0.0.1", 0)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            yield client
    finally:
        server.stop()
        thread.join()


@pytest.fixture(scope="module")
def client(predictor):
    with serving(lambda model: predictor) as client:
        yield client


@pytest.fixture(scope="module")
def png(photos):
    return encoded(photos[0])


def encoded(array, kind="PNG"):
    Image.fromarray(array).save(file := io.BytesIO(), kind)
    return file.getvalue()


def decoded(data):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data.split(",")[1]) if isinstance(data, str) else data)))


def post(client, route, data, name="a.png", **fields):
    return client.post(route, files={"photo": (name, data)}, data=fields)


def saved_as(response):
    return unquote(response.headers["Content-Disposition"].partition("filename*=UTF-8''")[2])


def finding(saliency, scores=None):
    """In place of a predictor: it finds the same in every photo."""
    weather = max(scores, key=scores.get) if scores else None
    return lambda photo: Prediction(photo.shape[:2], weather, scores, None, saliency)


def test_the_examples_are_small_credited_and_give_results(client):
    examples = re.findall(r'data-example="(.*?)".*?<small>(.*?)</small>', client.get("/").text)
    files = [client.get(f"/static/{name}").content for name, _ in examples]
    assert len(files) == 3 and sum(map(len, files)) < 300_000
    assert all(credit.endswith(("CC0", "public domain")) for _, credit in examples)
    assert [post(client, "/preview", data).status_code for data in files] == [200] * 3


def test_the_page_loads_only_from_its_own_server(client):
    page = client.get("/")
    assert page.headers["Content-Security-Policy"] == "default-src 'self'; img-src 'self' data:"
    links = set(re.findall(r'(?:src|href)="(.*?)"', page.text)) - {"data:,"}
    assert len(links) == 5 and all(link.startswith("static/") and client.get(link).is_success for link in links)
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_a_checkerboard_lies_behind_the_cutout(client):
    page = client.get("/").text
    assert '<img id="result"' in page and "<option selected>cutout<" in page
    assert re.search(r"#result {[^}]*repeating-conic-gradient", client.get("/static/page.css").text)


@pytest.mark.parametrize("name", FORMATS)
def test_results_are_the_librarys_with_the_photos_own_alpha(client, predictor, photos, tmp_path, name):
    alpha = np.full(photos[0].shape[:2], 255, np.uint8)
    alpha[10:30, 40:90] = 0
    (path := tmp_path / "hole.png").write_bytes(data := encoded(np.dstack([photos[0], alpha])))
    prediction = predictor(path)
    expected = Format(name).draw(predictor, prediction, read_image(path), read_alpha(path))
    response = post(client, "/predict", data, format=name)
    assert np.array_equal(decoded(response.content), expected)
    assert np.array_equal(decoded(post(client, "/preview", data, format=name).json()["pictures"]["result"]), expected)
    record = json.loads(response.headers["Prediction"])
    assert (tuple(record["box"]), record["area"]) == (prediction.box, prediction.area)
    assert (record["weather_scores"], record["severity"]) == (prediction.weather_scores, prediction.severity)


def test_the_model_sees_the_chosen_weather(client, predictor, photos, png):
    foggy = weather_photo(photos[0], "fog", 0.8)
    preview = post(client, "/preview", png, weather="fog", severity=0.8).json()
    assert np.array_equal(decoded(preview["pictures"]["photo"]), foggy)
    assert np.abs(decoded(preview["pictures"]["map"]) - 255 * predictor(foggy).saliency).max() < 0.51
    download = post(client, "/predict", png, weather="fog", severity=0.8, format="photo")
    assert np.array_equal(decoded(download.content), foggy) and saved_as(download) == "a-fog-photo.png"


def test_a_phones_photo_has_a_small_preview_and_a_full_download(client, photos):
    data = encoded(np.asarray(Image.fromarray(photos[0]).resize((3024, 4032), Image.NEAREST)), "JPEG")
    preview = post(client, "/preview", data, "IMG_0001.JPG", format="cutout").json()
    download = post(client, "/predict", data, "IMG_0001.JPG", format="cutout")
    assert decoded(preview["pictures"]["result"]).shape == (960, 720, 4)
    assert decoded(download.content).shape == (4032, 3024, 4) and saved_as(download) == "IMG_0001-cutout.png"
    assert preview["box"] == pytest.approx(json.loads(download.headers["Prediction"])["box"], abs=100)


@pytest.mark.parametrize(
    ("name", "saved"),
    [("Föto 雪 #1;.2.png", "Föto 雪 #1;.2-map.png"), ("../up/b.png", "b-map.png"), ("bare", "bare-map.png")],
)
def test_downloads_are_named_after_the_photo(client, png, name, saved):
    assert saved_as(post(client, "/predict", png, name)) == saved


def test_the_upload_reaches_our_reader_untouched_and_once(client, photos, monkeypatch):
    seen, data = [], b"\0\0\0\x18ftypheic, which only our reader knows"
    monkeypatch.setattr("mmwxsod.cli._page.photo.read_image", lambda path: seen.append(path.read_bytes()) or photos[0])
    monkeypatch.setattr("mmwxsod.cli._page.photo.read_alpha", lambda path: None)
    assert all(post(client, "/preview", data, "a.HEIC", severity=severity).is_success for severity in (0.1, 0.2))
    assert seen == [data]


@pytest.mark.parametrize("route", ["/preview", "/predict"])
@pytest.mark.parametrize("data", [b"", b"some text"])
def test_a_bad_file_gets_a_message_with_its_name(client, route, data, caplog):
    response = post(client, route, data, "<b>.jpg")
    assert response.status_code == 422 and response.json()["detail"].startswith("Cannot read <b>.jpg: ")
    assert not [record for record in caplog.records if record.exc_info]


def test_an_empty_severity_is_the_default(client, png):
    empty, half = (post(client, "/preview", png, weather="rain", severity=value) for value in ("", 0.5))
    assert empty.is_success and empty.json() == half.json()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"severity": "1.5"}, "severity: "),
        ({"severity": "nan"}, "severity: "),
        ({"weather": "hail"}, "'rainafog'"),
        ({"format": "jpeg"}, "'cutout'"),
        ({"format": "color", "color": "bluish"}, "'bluish' is not a colour"),
        ({"fromat": "mask"}, "fromat: "),
    ],
)
def test_a_wrong_field_is_named(client, png, fields, words):
    response = post(client, "/predict", png, **fields)
    assert response.status_code == 422 and words in response.json()["detail"]


def test_a_client_cannot_name_the_servers_files(client, tiny, png, tmp_path):
    (path := tmp_path / "private.png").write_bytes(png)
    for model in (tiny, "runs/mine.pth"):
        assert "is one of lite, small, base, mine.pth," in post(client, "/predict", png, model=model).json()["detail"]
    assert client.post("/predict", data={"photo": str(path)}).json()["detail"].startswith("photo: ")
    assert "Cannot read private.png" in post(client, "/predict", b"", str(path)).json()["detail"]
    assert path.read_bytes() == png


def test_an_upload_over_the_limit_is_refused(predictor, png, monkeypatch):
    monkeypatch.setattr("mmwxsod.cli._page.routes.MAX_UPLOAD", len(png) - 1)
    with serving(lambda model: predictor) as client:
        assert post(client, "/predict", png).status_code == 413


def test_models_are_offered_by_name_and_loaded_once_on_first_use(predictor, png):
    loaded = []
    with serving(lambda model: loaded.append(model) or predictor, "runs/<i>.onnx") as client:
        options = re.findall(r'<option value="(.*?)"( selected)?', client.get("/").text)
        assert options == [("lite", ""), ("small", ""), ("base", ""), ("&lt;i&gt;.onnx", " selected")] and not loaded
        for fields in ({}, {"model": "base"}, {"model": "<i>.onnx"}, {"model": "base"}):
            assert post(client, "/preview", png, **fields).is_success
    assert loaded == ["runs/<i>.onnx", "base"]


@pytest.mark.parametrize(
    ("model", "extra"),
    [("lite", []), ("runs/lite", ["lite (file)"]), ("https://example.org/a.pth?token=secret", ["a.pth"])],
)
def test_the_given_model_hides_no_shipped_one(model, extra):
    chooser = Chooser(model, str)
    assert list(chooser.sources) == ["lite", "small", "base", *extra]
    assert (chooser.get(None), chooser.get("lite")) == (model, "lite")


def test_a_model_that_cannot_be_loaded_says_why_and_is_tried_again(tiny, png, tmp_path):
    with serving(lambda model: Predictor(model, "cpu", "fp32"), str(tmp_path / "late.pth")) as client:
        response = post(client, "/preview", png)
        assert response.status_code == 503
        assert re.match(r"The model late\.pth could not be loaded\. .* does not exist", response.json()["detail"])
        shutil.copy(tiny, tmp_path / "late.pth")
        assert post(client, "/preview", png).is_success


def test_the_box_and_a_checkpoints_own_weathers():
    saliency = np.zeros((10, 10), np.float32)
    saliency[2:5, 1:7] = 1
    with serving(lambda model: finding(saliency, {"sand": 0.25, "雹": 0.75})) as client:
        data = encoded(np.zeros((1000, 2000, 3), np.uint8))
        preview, header = post(client, "/preview", data).json(), post(client, "/predict", data).headers["Prediction"]
    for record in (preview, json.loads(header)):
        assert (record["box"], record["area"], record["weather"]) == ([200, 200, 1400, 500], 0.18, "雹")


def test_when_nothing_is_found(png, monkeypatch):
    monkeypatch.setattr(Format, "draw", lambda *arguments: None)  # as a crop does then
    with serving(lambda model: finding(np.zeros((10, 10), np.float32))) as client:
        preview, download = post(client, "/preview", png).json(), post(client, "/predict", png)
    assert (preview["box"], preview["area"], preview["weather"], preview["pictures"]["result"]) == (None, 0, None, None)
    assert download.status_code == 422 and "No object was found in a.png" in download.json()["detail"]


def test_nothing_is_kept_that_could_expire(client, predictor, png, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = post(client, "/predict", png, weather="snow")
    assert not list(tmp_path.iterdir()) and not client.cookies
    with serving(lambda model: predictor) as restarted:
        assert before.is_success and post(restarted, "/predict", png, weather="snow").content == before.content


def test_the_synthesiser_is_not_imported_before_weather_is_added(client, png, monkeypatch):
    monkeypatch.delitem(sys.modules, "mmwxsod.synthesis.weather")
    monkeypatch.delattr("mmwxsod.synthesis.weather")
    assert post(client, "/predict", png).is_success and "mmwxsod.synthesis.weather" not in sys.modules
    assert post(client, "/predict", png, weather="fog").is_success and "mmwxsod.synthesis.weather" in sys.modules


def test_a_busy_port_is_passed_over_unless_it_was_asked_for(client, monkeypatch):
    busy, chooser = client.base_url.port, Chooser("lite", str)
    with pytest.raises(MMWXSODError, match=f"Port {busy} is in use.*--port"):
        Server(chooser, "127.0.0.1", busy)
    monkeypatch.setattr("mmwxsod.cli._page.server.PORTS", [busy, 0])
    server = Server(chooser, "127.0.0.1", None)
    server.stop()
    server.run()
    assert int(server.url.rpartition(":")[2]) not in (busy, 0)


@pytest.mark.skipif(not shutil.which("curl"), reason="the example needs curl")
def test_the_manuals_example(client, photos, tmp_path):
    (line,) = re.findall(r"^curl .*", (Path(__file__).parents[2] / "docs/page.md").read_text(), re.MULTILINE)
    (tmp_path / "photo.jpg").write_bytes(encoded(photos[0], "JPEG"))
    command = [*shlex.split(line.replace("7860", str(client.base_url.port))), "--noproxy", "127.0.0.1"]
    headers = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert decoded((tmp_path / "cutout.png").read_bytes()).shape == (50, 160, 4)
    assert 'prediction: {"height": 50, "width": 160, "box": [' in headers
