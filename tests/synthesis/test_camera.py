import io

import numpy as np
import pytest
import torch
from PIL import Image

from mmwxsod.synthesis.camera import jpeg
from mmwxsod.synthesis.policy import WeatherPolicy


@pytest.mark.parametrize("quality", [30, 75, 90])
def test_jpeg_loses_what_libjpeg_loses(quality):
    photo, file = pytest.importorskip("skimage.data").astronaut(), io.BytesIO()
    Image.fromarray(photo).save(file, "JPEG", quality=quality, subsampling=2)
    theirs = np.asarray(Image.open(file), float)
    ours = jpeg(torch.from_numpy(photo).permute(2, 0, 1)[None] / 255, torch.full((1, 1, 1, 1), quality))
    assert np.abs(ours[0].permute(1, 2, 0).numpy() * 255 - theirs).mean() < 0.4 * np.abs(photo - theirs).mean()


def test_the_camera_is_alike_for_all_classes_and_changes_no_label():
    own, images = ["fog", "clean", None] * 100, torch.rand(300, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    images = (images * 255).round() / 255
    out, labels = WeatherPolicy(clean=1, camera=0.5).apply(images, own, seed=0)
    assert (out != images).flatten(1).any(1).view(-1, 3).float().mean(0).tolist() == pytest.approx([0.5] * 3, abs=0.12)
    assert [label.get("weather") for label in labels] == [None, "clean", "clean"] * 100


def test_photos_labelled_clean_have_a_share_of_their_own():
    policy = WeatherPolicy(clean=0, labelled_clean=1, weathers=["fog"])
    _, labels = policy.apply(torch.rand(2, 3, 16, 16), ["clean", None], seed=0)
    assert [label["weather"] for label in labels] == ["clean", "fog"]
