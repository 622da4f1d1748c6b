"""The demo page: a photo, weather added to it, and what the model sees."""

import html
import math
from pathlib import Path

import numpy as np

from mmwxsod.apis.prediction.formats import Format
from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image
from mmwxsod.synthesis.weather import weather_photo

try:
    import gradio as gr
except ImportError as error:
    raise MMWXSODError("The page needs Gradio: run `pip install 'gradio>=6'`.") from error

MAX_PIXELS = 1_500_000  # Larger photos are shrunk, so that the slider answers at once.
LABELS = {
    "clean": "clean",
    "rain": "rain",
    "snow": "snow",
    "fog": "fog",
    "dark": "dark",
    "light": "glare",
    "rainafog": "rain + fog",
    "snowafog": "snow + fog",
    "rainasnow": "rain + snow",
}

View = tuple[np.ndarray | None, np.ndarray | None, np.ndarray | None, dict[str, float] | None, str]


def view(predictor: Predictor, path: str | None, weather: str, severity: float) -> View:
    """The photo in that weather, its map, its cut-out, the weather scores, and a line on the severity."""
    if path is None:
        return None, None, None, None, ""
    try:
        photo = read_image(path)
    except MMWXSODError as error:
        raise gr.Error(html.escape(str(error).replace(path, Path(path).name)), print_exception=False) from error
    if (scale := math.sqrt(MAX_PIXELS / math.prod(photo.shape[:2]))) < 1:
        photo = resize_image(photo, (math.ceil(photo.shape[0] * scale), math.ceil(photo.shape[1] * scale)))
    photo = weather_photo(photo, weather, severity)
    prediction = predictor(photo)
    scores = {LABELS[name]: score for name, score in (prediction.weather_scores or {}).items()}
    has_severity = prediction.severity is not None and prediction.weather != "clean"
    return (
        photo,
        Format("map").render(prediction.saliency),
        Format("cutout").render(prediction.saliency, photo),
        scores or None,
        f"Estimated severity: {prediction.severity:.2f}" if has_severity else "",
    )


def build_page(predictor: Predictor) -> gr.Blocks:
    with gr.Blocks(title="mmwxsod", analytics_enabled=False, delete_cache=(600, 3600)) as page:
        gr.Markdown("# mmwxsod\nDrop a photo, make its weather worse, and see what the model still finds.")
        with gr.Row():
            with gr.Column(scale=1):
                # With no mode, Gradio hands the file over untouched, so it is read as everywhere else.
                photo = gr.Image(
                    label="Photo", type="filepath", image_mode=None, sources=["upload", "clipboard"], height=320
                )
                choices = [("none" if name == "clean" else label, name) for name, label in LABELS.items()]
                weather = gr.Radio(choices, value="clean", label="Add weather")
                severity = gr.Slider(0, 1, 0.5, step=0.05, label="Severity")
            with gr.Column(scale=2):
                with gr.Row():
                    seen, saliency = _picture("What the model sees"), _picture("Saliency map")
                with gr.Row():
                    cutout = _picture("Cut-out")
                    with gr.Column():
                        scores, estimate = gr.Label(label="Weather scores", num_top_classes=4), gr.Markdown()
        gr.on(
            [photo.change, weather.change, severity.change],
            lambda path, weather, severity: view(predictor, path, weather, severity),
            [photo, weather, severity],
            [seen, saliency, cutout, scores, estimate],
            api_name="predict",
            trigger_mode="always_last",
            show_progress="minimal",
        )
    return page


def serve(predictor: Predictor, port: int | None = None) -> gr.Blocks:
    """Start a server in the background, on loopback only, whatever Gradio's environment variables say."""
    page = build_page(predictor)
    page.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        enable_monitoring=False,
        max_file_size="200mb",
        footer_links=[],
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # no fonts from the web
        quiet=True,
        prevent_thread_lock=True,
    )
    return page


def _picture(label: str) -> gr.Image:
    return gr.Image(label=label, format="png", interactive=False, height=320, buttons=["download", "fullscreen"])
