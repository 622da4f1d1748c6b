import csv
import shutil

import numpy as np
import pytest
import torch

from mmwxsod.analysis.internals import Internals
from mmwxsod.analysis.photos import find_photos, sample
from mmwxsod.analysis.tsne import separation
from mmwxsod.checkpoint.loading import load_model
from mmwxsod.cli import main
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def unfolded(checkpoint, photo):
    """The model as trained, and its features for one photo."""
    model = load_model(checkpoint).model.requires_grad_(False)
    pixels = torch.from_numpy(resize_image(read_image(photo), (96, 96))).permute(2, 0, 1)[None] / 255
    return model, model.extract_feat(model.data_preprocessor.normalize(pixels))


@pytest.mark.parametrize("name", ["paper", "light"])
def test_the_embedding_is_what_the_classifier_reads(name, tiny_models, scenes):
    photos = find_photos(scenes / "wxsod/test_sys")[:6]
    embeddings = Internals(tiny_models[name], torch.device("cpu"), torch.float32).embed(photos)
    _, features = unfolded(tiny_models[name], photos[5])
    np.testing.assert_allclose(embeddings[5], features[-1].mean((2, 3))[0], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["paper", "light"])
def test_the_maps_are_the_decoders_inputs_and_outputs(name, tiny_models, scenes):
    photo = scenes / "clean/images/00000.png"
    activity = Internals(tiny_models[name], torch.device("cpu"), torch.float32).activity(read_image(photo))
    model, (*levels, weather) = unfolded(tiny_models[name], photo)
    head = model.decode_head
    last = head.msfm(levels, weather)[-1] if name == "paper" else head.stages[-1](levels[-1], None, weather)
    for drawn, x in zip([*activity.before, activity.after[-1]], [*levels, last], strict=True):
        np.testing.assert_allclose(drawn, x[0].abs().mean(0), rtol=1e-3, atol=1e-3)


def test_separation():
    line = np.array([[0.0], [1], [10], [11], [0.1]])
    assert separation(line, ["a", "a", "b", "b", "unknown"]) == pytest.approx(
        {"neighbour_accuracy": 1, "silhouette": 1 - (1 / 10.5 + 1 / 9.5) / 2}
    )
    assert separation(line[:4], list("abab"))["neighbour_accuracy"] == 0
    assert separation(line, list("aaaaa"))["silhouette"] is None


def test_photos_leave_out_masks_and_samples_repeat(scenes):
    photos = find_photos(scenes / "wxsod/test_sys")
    assert photos == find_photos(scenes / "wxsod/test_sys/input") and len(photos) == 12
    assert sample(photos, 5, 0) == sample(photos, 5, 0) != sample(photos, 5, 1) and sample(photos, 99, 0) == photos
    with pytest.raises(MMWXSODError, match="several splits"):
        find_photos(scenes / "wxsod")


def test_tsne_by_weather_and_by_dataset(tiny_models, scenes, tmp_path, capsys):
    split, out = str(scenes / "wxsod/test_sys"), ["-o", str(tmp_path)]
    assert main(["tsne", split, "--model", tiny_models["paper"], "--model", tiny_models["light"], *out]) == 0
    points = read_csv(tmp_path / "tsne-points.csv")
    assert len(points) == 24 and all(point["image"].endswith(f"_{point['label']}.png") for point in points)
    assert [row["panel"] for row in read_csv(tmp_path / "tsne.csv")] == [
        "paper.pth on test_sys",
        "light.pth on test_sys",
    ]

    command = ["tsne", split, str(scenes / "clean"), "--model", tiny_models["plain"], "--limit", "6", *out]
    assert main(command) == 1 and "no weather branch" in capsys.readouterr().err
    assert main([*command, "--embedding", "scene"]) == 0
    assert [point["label"] for point in read_csv(tmp_path / "tsne-points.csv")] == ["test_sys"] * 6 + ["clean"] * 4
    assert (tmp_path / "tsne.png").exists() and (tmp_path / "tsne.pdf").exists()


def test_features(tiny_models, scenes, tmp_path, capsys):
    photo = shutil.copy(scenes / "clean/images/00000.png", tmp_path / "a.b $x$.png")
    command = ["features", "--model", tiny_models["plain"], str(photo)]
    assert main([*command, "-o", str(tmp_path / "out")]) == 0
    rows = read_csv(tmp_path / "out/features.csv")
    assert [(row["side"], row["height"]) for row in rows[3:5]] == [("before", "6"), ("after", "48")]
    assert all(float(row["min"]) <= float(row["object"]) <= float(row["max"]) for row in rows)
    assert (tmp_path / "out/a.b $x$-features.png").exists()

    assert main([*command, "-o", str(tmp_path)]) == 1 and "never overwritten" in capsys.readouterr().err
    assert main([*command, str(photo.with_suffix(".jpg")), "-o", str(tmp_path / "out")]) == 1
    assert "share a stem" in capsys.readouterr().err
