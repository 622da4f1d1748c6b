"""What the server answers: the page, `/preview` for its panels, and `/predict` for full-size results."""

import base64
import json
import threading
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal
from urllib.parse import quote

import jinja2
import numpy as np
from fastapi import FastAPI, Form, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from mmwxsod.apis.prediction.formats import FORMATS, Format
from mmwxsod.apis.prediction.predictor import Prediction
from mmwxsod.cli._page.chooser import Chooser, LoadError
from mmwxsod.cli._page.photo import Photo, read_preview, read_upload
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import encode_image
from mmwxsod.taxonomy import WEATHERS

HERE = Path(__file__).parent
MAX_UPLOAD = 200_000_000  # bytes
PHOTOS_AT_ONCE = 2  # Memory stays bounded, and one download does not hold up the slider.
POLICY = "default-src 'self'; img-src 'self' data:"  # The browser itself refuses any other host.
# The weathers whose own names would puzzle a visitor. All others, a checkpoint's own too, are shown as they are.
LABELS = {"light": "glare", "rainafog": "rain + fog", "snowafog": "snow + fog", "rainasnow": "rain + snow"}


class Fields(BaseModel, extra="forbid"):
    """The form that both `/predict` and `/preview` take."""

    photo: UploadFile
    model: str | None = None
    format: Literal[(*FORMATS, "photo")] = "map"  # type: ignore[valid-type]
    color: str | None = None
    weather: Literal[WEATHERS] = "clean"  # type: ignore[valid-type]
    severity: float = Field(0.5, ge=0, le=1)

    def style(self) -> Format | None:
        return None if self.format == "photo" else Format(self.format, self.color)

    def upload(self) -> tuple[str, bytes]:
        """The file's name, without the folders of either system, and its bytes."""
        return PureWindowsPath(self.photo.filename or "photo").name, self.photo.file.read()


def build_app(chooser: Chooser) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # Its viewers load scripts from the web.
        telemetry={"auto_configure": False},  # whatever the environment says
        max_body_size=MAX_UPLOAD,
        exception_handlers={MMWXSODError: _refuse, RequestValidationError: _refuse_fields},
    )
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    template = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE), autoescape=True).get_template("page.jinja")
    working = threading.Semaphore(PHOTOS_AT_ONCE)

    @app.get("/")
    def page() -> Response:
        text = template.render(chooser=chooser, formats=FORMATS, weathers=WEATHERS, labels=LABELS, limit=MAX_UPLOAD)
        return HTMLResponse(text, headers={"Content-Security-Policy": POLICY})

    @app.post("/preview")
    def preview(fields: Annotated[Fields, Form()]) -> Response:
        styles = {"photo": None, "map": Format("map"), "result": fields.style()}
        predictor = chooser.get(fields.model)
        with working:
            photo = read_preview(*fields.upload()).in_weather(fields.weather, fields.severity)
            prediction = predictor(photo.pixels)
            pictures = {panel: _data_url(photo.draw(style, predictor, prediction)) for panel, style in styles.items()}
        return JSONResponse(_record(photo, prediction) | {"pictures": pictures, "labels": LABELS})

    @app.post("/predict")
    def predict(fields: Annotated[Fields, Form()]) -> Response:
        style, predictor = fields.style(), chooser.get(fields.model)
        with working:
            photo = read_upload(*fields.upload()).in_weather(fields.weather, fields.severity)
            prediction = predictor(photo.pixels)
            if (picture := photo.draw(style, predictor, prediction)) is None:
                raise MMWXSODError(f"No object was found in {photo.name}, so there is nothing to crop.")
            png = encode_image(picture, ".png")
        weather = "" if fields.weather == "clean" else f"-{fields.weather}"
        name = quote(f"{Path(photo.name).stem}{weather}-{fields.format}.png")
        headers = {
            "Content-Disposition": f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}",
            "Prediction": json.dumps(_record(photo, prediction)),
        }
        return Response(png, media_type="image/png", headers=headers)

    return app


def _record(photo: Photo, prediction: Prediction) -> dict[str, Any]:
    """What was found, in the pixels of the photo as uploaded."""
    found = replace(prediction, size=photo.size)
    names = ("box", "area", "weather", "weather_scores", "severity")
    return {"height": photo.size[0], "width": photo.size[1]} | {name: getattr(found, name) for name in names}


def _data_url(picture: np.ndarray | None) -> str | None:
    if picture is None:
        return None
    return "data:image/png;base64," + base64.b64encode(encode_image(picture, ".png")).decode()


async def _refuse(request: Request, error: MMWXSODError) -> Response:
    return JSONResponse({"detail": str(error)}, 503 if isinstance(error, LoadError) else 422)


async def _refuse_fields(request: Request, error: RequestValidationError) -> Response:
    return await _refuse(request, MMWXSODError(" ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors())))
