import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from mmwxsod import Predictor
from mmwxsod.analysis.confusion import count_confusion, write_confusion
from mmwxsod.analysis.severity import CLEAN, score_severities
from mmwxsod.benchmark import score_arrays
from mmwxsod.cli import main
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, read_mask, to_levels
from mmwxsod.taxonomy import WEATHERS
from mmwxsod.utils.folders import pair_by_stem


def test_confusion_is_true_by_predicted(tmp_path):
    always_rain = SimpleNamespace(
        weathers=WEATHERS, stream=lambda photos: (SimpleNamespace(weather="rain") for _ in photos)
    )
    photos = [tmp_path / name for name in ("1_fog.jpg", "Fog/2.jpg", "fog/3_rain.jpg")]
    table = write_confusion(count_confusion(always_rain, photos), WEATHERS, tmp_path)
    assert {name: (row["rain"], row["recall"]) for name, row in table.rows.items()} == {"rain": (1, 1), "fog": (2, 0)}
    numbers = json.loads((tmp_path / "confusion.json").read_text())
    assert numbers["confusion"][WEATHERS.index("fog")][WEATHERS.index("rain")] == 2 and numbers["accuracy"] == 1 / 3
    with pytest.raises(MMWXSODError, match=r"4\.jpg is unknown"):
        count_confusion(always_rain, [tmp_path / "4.jpg"])


def test_confusion_command(tiny_models, scenes, tmp_path, capsys):
    command = ["confusion", str(scenes / "wxsod/test_sys"), "-o", str(tmp_path), "--model"]
    assert main([*command, tiny_models["paper"]]) == 0
    counts = np.array(json.loads((tmp_path / "confusion.json").read_text())["confusion"])
    assert counts.sum(1).tolist() == [4 * (name in ("clean", "fog", "dark")) for name in WEATHERS]
    assert main([*command, tiny_models["plain"]]) == 1 and "no weather classifier" in capsys.readouterr().err


def light_meter(images):
    """A model that calls an image dark, and the more severely so, as its mean falls."""
    return [
        SimpleNamespace(
            saliency=x[..., 0] / 255, weather="dark" if x.mean() < 80 else "clean", severity=1 - x.mean() / 255
        )
        for x in images
    ]


def test_severity_follows_the_weather(scenes):
    pairs = pair_by_stem(scenes / "clean/images", scenes / "clean/masks")
    scores = score_severities(SimpleNamespace(stream=light_meter), pairs, ["dark", "light"], [1, 0, 1])
    assert list(scores) == [CLEAN, ("dark", 0), ("dark", 1), ("light", 0), ("light", 1)]
    estimates = [
        scores[key]["estimated_severity"] for key in [("light", 1), ("light", 0), CLEAN, ("dark", 0), ("dark", 1)]
    ]
    assert estimates == sorted(set(estimates))
    assert (scores["dark", 1]["weather_accuracy"], scores["light", 1]["weather_accuracy"]) == (1, 0)
    # A condition's images do not depend on which other conditions are asked for.
    assert (
        score_severities(SimpleNamespace(stream=light_meter), pairs, ["light"], [1])["light", 1] == scores["light", 1]
    )
    with pytest.raises(MMWXSODError, match="from 0 to 1"):
        score_severities(SimpleNamespace(stream=light_meter), pairs, ["dark"], [float("nan")])


@pytest.mark.parametrize(("name", "extra"), [("light", 3), ("plain", 0)])
def test_severity_command(name, extra, tiny_models, scenes, tmp_path):
    folders = [scenes / "clean/images", scenes / "clean/masks"]
    options = ["--weathers", "fog", "--severities", "0.5", "--precision", "fp32", "-o", str(tmp_path)]
    assert main(["severity", *map(str, folders), "--model", tiny_models[name], *options]) == 0
    clean, fog = csv.DictReader((tmp_path / "severity.csv").read_text().splitlines())
    assert (fog["weather"], fog["severity"], fog["n"], len(fog)) == ("fog", "0.5", "4", 12 + extra)
    images, masks = zip(*pair_by_stem(*folders), strict=True)
    predictions = Predictor(tiny_models[name], precision="fp32")([read_image(image) for image in images])
    expected = score_arrays([to_levels(each.saliency) for each in predictions], list(map(read_mask, masks)))
    assert float(clean["mae"]) == pytest.approx(expected.scores()["all"]["mae"], abs=1e-3)
    assert (tmp_path / "severity.png").exists() and (tmp_path / "severity.pdf").exists()


def test_severity_names_a_mask_of_another_size(scenes, tmp_path):
    Image.new("L", (5, 5)).save(tmp_path / "mask.png")
    with pytest.raises(MMWXSODError, match=r"mask\.png is 5x5"):
        score_severities(
            SimpleNamespace(stream=light_meter),
            [(scenes / "clean/images/00000.png", tmp_path / "mask.png")],
            ["fog"],
            [1],
        )
