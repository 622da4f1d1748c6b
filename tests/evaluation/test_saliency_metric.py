import json

import pytest
import torch

from mmwxsod.benchmark import score_folders
from mmwxsod.cli import main
from mmwxsod.errors import MMWXSODError
from mmwxsod.evaluation import SaliencyMetric


def test_it_scores_what_it_saves(short_run, trained_run, drawn_wxsod, tmp_path):
    assert main(["test", *short_run(tmp_path, trained_run / "epoch_2.pth", "--out", tmp_path / "maps")]) == 0
    report = json.loads((tmp_path / "scores.json").read_text())
    expected = score_folders([tmp_path / "maps"], drawn_wxsod / "test_sys/gt")["maps"].scores()
    for ours, theirs in [(report["all"], expected["all"])] + [
        (report["by_weather"][weather], scores) for weather, scores in expected["by_weather"].items()
    ]:
        assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-12)
    assert len(report["curves"]["precision"]) == 256 and sum(map(sum, report["confusion"])) == expected["all"]["n"]


def test_maps_never_replace_the_masks(short_run, trained_run, drawn_wxsod, tmp_path, capsys):
    masks = drawn_wxsod / "test_sys/gt"
    before = {path: path.read_bytes() for path in masks.iterdir()}
    assert main(["test", *short_run(tmp_path, trained_run / "epoch_2.pth", "--out", masks)]) == 1
    assert "never overwritten" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in masks.iterdir()}


def test_weather_accuracy_counts_labelled_images_and_padding_is_dropped():
    mask = torch.eye(4)[None]
    samples = [
        dict(
            seg_logits=dict(data=torch.cat([0 * mask, 40 * mask - 20])),
            gt_sem_seg=dict(data=mask),
            weather=weather,
            pred_weather_scores=torch.eye(9)[predicted],
        )
        for weather, predicted in ((1, 1), (1, 2), (3, 3), (-1, 3), (1, 2))
    ]
    metric = SaliencyMetric()
    metric.process(None, samples)
    scores = metric.evaluate(4)
    assert (scores["weather_accuracy"], scores["mae"], scores["rain/mae"]) == (2 / 3, 0, 0)
    assert metric.report["by_weather"]["rain"]["weather_accuracy"] == 0.5


def test_a_map_that_is_not_a_number_is_an_error():
    logits = torch.zeros(2, 4, 4)
    logits[1, 2, 2] = torch.nan
    metric = SaliencyMetric()
    metric.process(
        None, [dict(img_path="a.jpg", seg_logits=dict(data=logits), gt_sem_seg=dict(data=torch.eye(4)[None]))]
    )
    with pytest.raises(MMWXSODError, match=r"not a number.*a\.jpg"):
        metric.evaluate(1)


def test_each_test_keeps_its_scores_and_replaces_only_its_own_maps(short_run, trained_run, tmp_path, capsys):
    (tmp_path / "scores.json").write_text('{"all": {"n": 1}}')
    arguments = [trained_run / "epoch_2.pth", "--out", tmp_path / "maps"]
    for split in ("train_sys", "test_sys", "test_sys"):
        assert main(["test", *short_run(tmp_path, *arguments, "--split", split)]) == 0
    kept = [json.loads(path.read_text()) for path in sorted((tmp_path / "scores").iterdir())]
    assert [each.get("split") for each in kept] == [None, "test_sys", "train_sys"]
    assert kept[1] == json.loads((tmp_path / "scores.json").read_text()) and kept[1]["checkpoint"] == str(arguments[0])
    for path in (tmp_path / "maps").iterdir():
        path.write_bytes(b"mine")
    assert main(["test", *short_run(tmp_path, *arguments)]) == 1 and "so it is kept" in capsys.readouterr().err
    assert {path.read_bytes() for path in (tmp_path / "maps").iterdir()} == {b"mine"}
