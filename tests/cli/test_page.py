import numpy as np
import pytest

from mmwxsod.images import read_image, read_map, to_levels, write_image
from mmwxsod.synthesis.weather import weather_photo

gr = pytest.importorskip("gradio")

from gradio_client import Client, handle_file  # noqa: E402

from mmwxsod.cli._page import LABELS, serve, view  # noqa: E402


def test_the_served_page_predicts_in_the_chosen_weather(predictor, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    write_image(tmp_path / "photo.png", photos[0])
    page = serve(predictor)
    try:
        assert page.server_name == "127.0.0.1" and not page.analytics_enabled and not page.share
        client = Client(page.local_url, verbose=False, analytics_enabled=False, download_files=tmp_path)
        seen, saliency, _, scores, _ = client.predict(handle_file(tmp_path / "photo.png"), "fog", 0.8)
        client.close()
    finally:
        page.close()
    foggy = weather_photo(photos[0], "fog", 0.8)
    assert np.array_equal(read_image(seen), foggy)
    assert np.array_equal(read_map(saliency), to_levels(predictor(foggy).saliency))
    assert scores["label"] == LABELS[predictor(foggy).weather]


def test_a_bad_files_name_stays_text(predictor, tmp_path):
    (path := tmp_path / "<b>.jpg").touch()
    with pytest.raises(gr.Error, match=r"Cannot read &lt;b&gt;\.jpg"):
        view(predictor, str(path), "clean", 0.5)
