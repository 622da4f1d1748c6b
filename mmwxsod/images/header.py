"""What each decoder tells of a file before it reads the pixels."""

from collections.abc import Callable
from typing import NamedTuple

from PIL import Image


class Header(NamedTuple):
    size: tuple[int, int]  # (H, W) of what `load` gives
    orientation: object  # EXIF's, which is still to be applied to that. A file may hold anything here.
    has_alpha: bool
    load: Callable[[], Image.Image]  # Gives 8 bits a channel or fewer, with any colour profile in its `info`
