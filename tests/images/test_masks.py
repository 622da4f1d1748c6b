"""Training, `score`, the metric and `inspect` read a folder of masks alike."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from imagecodecs import cms_profile
from mmengine.registry import init_default_scope
from PIL import Image
from scipy import ndimage

from mmwxsod.analysis.severity import CLEAN, score_severities
from mmwxsod.benchmark import score_arrays, score_folders
from mmwxsod.benchmark.measures import measure
from mmwxsod.cli import main
from mmwxsod.curation.audit import audit_dataset
from mmwxsod.datasets import PasteHazyObject, WXSODDataset
from mmwxsod.errors import MMWXSODError
from mmwxsod.evaluation import SaliencyMetric
from mmwxsod.images import labels_of, read_image, read_map
from mmwxsod.synthesis.builder import build_dataset
from mmwxsod.utils.folders import pair_by_stem

FOLDERS = dict(img_path="input", seg_map_path="gt")
PIPELINE = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations"), dict(type="PackSaliencyInputs")]
OBJECTS = [np.pad(np.ones((8 + i, 10), bool), ((6, 10 - i), (4 + i, 18 - i))) for i in range(5)]  # 24x32
PLAIN = [each.astype(np.uint8) for each in OBJECTS]
BORDERED = [np.where(ndimage.binary_dilation(each, iterations=2) & ~each, 255, each).astype("u1") for each in OBJECTS]
PHOTOS = np.random.default_rng(0).integers(256, size=(6, 24, 32, 3), dtype=np.uint8)
MAPS = PHOTOS[..., 0] // 2 + np.uint8(120) * OBJECTS[2]


def coloured(labels, *colours):
    return np.uint8(colours)[np.minimum(labels, 2)]


def indexed(labels, *colours):
    image = Image.fromarray(labels).convert("P")
    image.putpalette(coloured(np.arange(256), *colours).tobytes())
    return image


def write_split(root, masks, endings=("", "", "")):
    for index, mask in enumerate(masks):
        for folder, ending, content in zip(
            ("input", "gt", "maps"), endings, (PHOTOS[index], mask, MAPS[index]), strict=True
        ):
            (root / folder).mkdir(exist_ok=True)
            image = content if isinstance(content, Image.Image) else Image.fromarray(content)
            image.save(root / folder / f"{index}_fog{ending}.png")


def dataset(root):
    init_default_scope("mmseg")
    return WXSODDataset(root, data_prefix=FOLDERS, pipeline=PIPELINE)


def same_maps(images):
    return [
        SimpleNamespace(saliency=each / 255, weather=None, severity=None) for _, each in zip(images, MAPS, strict=False)
    ]


def check_all_read(root, expected):
    samples = [sample["data_samples"].to_dict() for sample in dataset(root)]
    np.testing.assert_array_equal([sample["gt_sem_seg"]["data"][0] for sample in samples], expected)

    result = score_folders(root / "maps", root)["maps"]
    for prediction, labels, mae in zip(MAPS, expected, result.per_image["mae"], strict=False):
        known = prediction[labels != 255]
        assert mae == pytest.approx(np.abs((known - known.min()) / np.ptp(known) - labels[labels != 255]).mean())
    assert result.scores()["by_weather"]["fog"]["n"] == len(expected)

    metric = SaliencyMetric()
    maps = ({"seg_logits": {"data": torch.from_numpy(each / 255)[None]}} for each in MAPS)
    metric.process(None, [sample | prediction for sample, prediction in zip(samples, maps, strict=False)])
    assert metric.evaluate(len(samples))["s"] == pytest.approx(result.scores()["all"]["s"])

    pairs, echo = pair_by_stem(root / "input", root / "gt"), SimpleNamespace(stream=same_maps)
    assert score_severities(echo, pairs, [], [])[CLEAN]["s"] == pytest.approx(result.scores()["all"]["s"])

    audit = audit_dataset(root)
    assert audit.splits[root.name].objects["1"] == sum((labels == 1).any() for labels in expected)
    return sorted(finding.kind for finding in audit.faults + audit.doubts)


VOC = (0, 0, 0), (128, 0, 0), (224, 224, 192)
KINDS = {
    "no label": (BORDERED, lambda labels: labels),
    "no label, 16 bits": (BORDERED, lambda labels: labels.astype(np.uint16)),
    "voc": (BORDERED, lambda labels: indexed(labels, *VOC)),
    "voc as rgb": (BORDERED, lambda labels: coloured(labels, *VOC)),
    "mmseg's palette": (BORDERED, lambda labels: indexed(labels, (120, 120, 120), (6, 230, 230), (0, 0, 0))),
    "cut-out": (PLAIN, lambda labels: np.dstack([PHOTOS[0], labels * 255])),
    "red on white": (PLAIN, lambda labels: indexed(labels, (255, 255, 255), (255, 0, 0), (0, 0, 0))),
    "stray ones": (PLAIN, lambda labels: np.maximum(labels * 255, np.eye(24, 32, dtype=np.uint8))),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_command_agrees(tmp_path, kind):
    expected, save = KINDS[kind]
    write_split(tmp_path, map(save, expected))
    assert check_all_read(tmp_path, expected) == []


@pytest.mark.parametrize(
    "endings", [("", "", "_sal"), ("", "_gt", ""), ("", "-mask", "_sal_fuse"), ("", ".jpg", " map")]
)
def test_a_folder_may_have_its_own_ending(tmp_path, endings):
    write_split(tmp_path, PLAIN, endings)
    assert check_all_read(tmp_path, PLAIN) == []


def test_the_report_finds_the_photos_of_masks_with_an_ending(tmp_path):
    write_split(tmp_path, BORDERED[:2], ("", "_gt", "_sal"))
    arguments = [tmp_path / "maps", "--gt", tmp_path, "-o", tmp_path / "out", "--figure-images", "1_fog"]
    assert main(["score", *map(str, arguments)]) == 0
    assert (tmp_path / "out/report.html").read_text().count("data:image/jpeg") == 2 * 2 * 3


def test_the_folder_settles_a_mask_of_0_and_255(tmp_path):
    no_object = BORDERED[0] // 255 * 255
    write_split(tmp_path, [*BORDERED, no_object])
    assert check_all_read(tmp_path, [*BORDERED, no_object]) == ["ambiguous 255", "empty mask"]
    write_split(tmp_path, [BORDERED[0], *(labels * 255 for labels in PLAIN)])
    assert check_all_read(tmp_path, [BORDERED[0], *PLAIN]) == ["ambiguous 255"] * 5
    write_split(tmp_path, [*BORDERED, no_object | 255])
    with pytest.raises(MMWXSODError, match=r"5_fog\.png is all 255"):
        score_folders(tmp_path / "maps", tmp_path)


def test_a_mask_of_0_and_1_keeps_its_object_beside_masks_with_unlabelled_pixels(tmp_path):
    masks = [*BORDERED, PLAIN[0]]
    write_split(tmp_path, masks)
    assert check_all_read(tmp_path, masks) == []
    build_dataset(tmp_path / "input", tmp_path / "gt", tmp_path / "built", clean=True)
    built = sorted(tmp_path.glob("built/*/gt/*"), key=lambda path: path.name)
    np.testing.assert_array_equal([np.asarray(Image.open(path)) for path in built], masks)


@pytest.mark.parametrize(
    ("masks", "words"),
    [
        ([255 - labels * 255 for labels in PLAIN], "look inverted"),
        ([coloured(labels, (255, 255, 255), (0, 0, 0)) for labels in PLAIN], "look inverted"),
        ([coloured(labels, (255, 0, 0), (255, 255, 255)) for labels in PLAIN], "look inverted"),
        ([np.where(labels == 1, 15, labels) for labels in BORDERED], "look multi-class"),
    ],
)
def test_every_command_refuses(tmp_path, masks, words):
    write_split(tmp_path, masks)
    for command in (
        dataset,
        lambda root: score_folders(root / "maps", root),
        lambda root: PasteHazyObject(root, FOLDERS),
    ):
        with pytest.raises(MMWXSODError, match=f"gt {words}: 5 of the 5"):
            command(tmp_path)
    assert [words in fault.message for fault in audit_dataset(tmp_path).faults] == [True]


def test_large_full_and_empty_masks_are_no_inverted_folder(tmp_path):
    expected = [
        1 - PLAIN[0],
        PLAIN[0] | 1,
        PLAIN[0] | 1,
        PLAIN[0] & 0,
        np.pad(np.ones((23, 30), "u1"), ((1, 0), (1, 1))),
    ]
    write_split(tmp_path, [labels * 255 for labels in expected])
    assert check_all_read(tmp_path, expected) == ["empty mask", "full mask", "full mask", "object on the border"]


def test_0_and_1_are_taken_as_they_stand(tmp_path):
    expected = [1 - labels for labels in PLAIN]
    write_split(tmp_path, expected)
    assert check_all_read(tmp_path, expected) == ["object on the border"] * 5


def test_inspect_doubts_a_photo_and_names_a_raw_file(tmp_path, capsys):
    write_split(tmp_path, [PLAIN[0], PHOTOS[1, ..., 0]])
    (tmp_path / "input/0_fog.NEF").touch()
    assert main(["inspect", str(tmp_path)]) == 0 and "grey mask: 1" in capsys.readouterr().out
    (tmp_path / "input/7_fog.NEF").touch()
    assert main(["inspect", str(tmp_path)]) == 1 and "7_fog.NEF has no decoder" in capsys.readouterr().out


def test_an_unlabelled_margin_scores_as_if_it_were_cut_off():
    prediction, labels = np.pad(MAPS[0], (0, 5), constant_values=255), np.pad(PLAIN[0], (0, 5), constant_values=255)
    twin = score_arrays([MAPS[0]], [OBJECTS[0]], weighted_f=True).scores()["all"]
    assert score_arrays([prediction], [labels], weighted_f=True).scores()["all"] == pytest.approx(twin, abs=1e-12)
    assert measure(prediction, labels).s == pytest.approx(twin["s"])
    np.testing.assert_array_equal(labels_of(labels), labels)


def test_no_unlabelled_border_is_pasted(tmp_path):
    write_split(tmp_path, [np.pad(PLAIN[0][1:-1, 1:-1], 1, constant_values=255)])
    paste = PasteHazyObject(tmp_path, FOLDERS, prob=1, size=(0.5, 0.5))
    assert (
        paste({"img": np.zeros((40, 40, 3), "u1"), "gt_seg_map": np.zeros((40, 40), "u1")})["gt_seg_map"].sum()
        == 16 * 20
    )


def test_training_reads_a_photo_as_predict_does(tmp_path):
    write_split(tmp_path, PLAIN[:1])
    path = tmp_path / "input/0_fog.png"
    Image.fromarray(np.dstack([PHOTOS[0], MAPS[0]])).save(path, icc_profile=cms_profile("adobergb"))
    np.testing.assert_array_equal(dataset(tmp_path)[0]["inputs"].flip(0).permute(1, 2, 0), read_image(path))


@pytest.mark.parametrize("photo", [PHOTOS[0], PHOTOS[0, ..., 0], MAPS[0]], ids=["colour", "grey", "itself"])
def test_a_cut_outs_map_is_its_alpha(photo):
    np.testing.assert_array_equal(read_map(Image.fromarray(np.dstack([photo, MAPS[0]]))), MAPS[0])


@pytest.mark.parametrize(("low", "high"), [(-6, 6), (-20, -3), (-1, 1), (-0.6, 30), (-300, 300)])
def test_logits_are_refused(tmp_path, low, high):
    Image.fromarray(np.linspace(low, high, 16, dtype="f4").reshape(4, 4)).save(tmp_path / "a.tif")
    with pytest.raises(MMWXSODError, match=r"a\.tif.*logits"):
        read_map(tmp_path / "a.tif")


@pytest.mark.parametrize("top", [1, 255])
def test_a_resampled_float_map_is_no_logits(top):
    image = Image.fromarray(PLAIN[0] * np.float32(top)).resize((96, 72), Image.Resampling.LANCZOS)
    assert np.min(image) < 0
    np.testing.assert_allclose(read_map(image), np.clip(np.divide(image, top), 0, 1) * 255, atol=0.51)
