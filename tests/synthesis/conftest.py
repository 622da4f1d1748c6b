import pytest

from mmwxsod.runtime.threads import one_thread
from mmwxsod.synthesis.scenes import draw_scenes


@pytest.fixture(autouse=True)
def no_thread_pools():
    """On a busy machine, torch's threads spend far longer waiting for each other than these small images take."""
    with one_thread():
        yield


@pytest.fixture
def sources(tmp_path):
    """The image and mask folders of ten drawn scenes."""
    draw_scenes(tmp_path / "images", tmp_path / "masks", 10, (48, 64))
    return tmp_path / "images", tmp_path / "masks"
