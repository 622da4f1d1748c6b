"""Matplotlib's settings for every figure, and the fonts that users' names need."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

from mmwxsod.benchmark.tables import printable

_FAMILY = "DejaVu Sans"  # It comes with Matplotlib.


def plot_style(texts: Iterable[str] = ()) -> AbstractContextManager[None]:
    """Draw text as it is, not as mathematics, in fonts that have the letters of `texts`, such as Chinese ones."""
    import matplotlib

    families = dict.fromkeys([_FAMILY, *filter(None, map(_family_with, printable("".join(texts))))])
    settings: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False, "image.composite_image": False}
    settings["pdf.fonttype"] = 42  # Publishers refuse Type 3 fonts.
    return matplotlib.rc_context(settings | ({"font.family": list(families)} if len(families) > 1 else {}))


def drawable(text: str) -> str:
    """`text` with an escape for each letter that no installed font has, since empty boxes all look alike."""
    return "".join(letter if _family_with(letter) else ascii(letter)[1:-1] for letter in printable(text))


@cache
def _family_with(letter: str) -> str | None:
    """The first font family that has `letter`."""
    from matplotlib import font_manager

    default = font_manager.findfont(font_manager.FontProperties(family=[_FAMILY]))
    if letter.isascii() or font_manager.get_font(default).get_char_index(ord(letter)):
        return _FAMILY
    for path in _system_fonts():
        with suppress(OSError, RuntimeError):  # Matplotlib cannot use bitmap fonts, such as coloured emoji.
            font = font_manager.get_font(path)
            if font.get_char_index(ord(letter)):
                font_manager.fontManager.addfont(path)  # Its cached list lacks fonts that were installed later.
                return font.family_name
    return None


@cache
def _system_fonts() -> list[str]:
    from matplotlib import font_manager

    return sorted(font_manager.findSystemFonts())
