"""Colour in video. Codes are ITU-T H.273's. A result keeps its input's signal and tags, so players show both alike."""

import numpy as np

from mmwxsod.apis.prediction.video.footage import Display

UNSTATED = 2
PQ, HLG = 16, 18  # the transfer functions of HDR

_BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
_WHITE = 203  # in cd/m², that of graphics in HDR


def matrix_for(stated: int, width: int, height: int) -> int:
    """The matrix between RGB and YUV. Where none is stated, players take BT.709 for HD and BT.601 for the rest."""
    return stated if stated != UNSTATED else 1 if max(width, height) >= 1280 or min(width, height) > 576 else 6


def in_signal(rgb: tuple[int, ...], display: Display) -> tuple[int, ...]:
    """The 8-bit values that show an sRGB colour in this video. In HDR, 255 would be a glare."""
    if display.transfer not in (PQ, HLG):
        return rgb
    light = _BT709_TO_BT2020 @ (np.array(rgb) / 255) ** 2.2 * _WHITE
    if display.transfer == PQ:
        power = (light / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:  # For a display of 1,000 cd/m², whose gamma of 1.2 acts on the luminance
        scene = light / 1000 * max(light @ (0.2627, 0.678, 0.0593) / 1000, 1e-9) ** (1 / 1.2 - 1)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene > 1 / 12, bright, np.sqrt(3 * scene))
    return tuple(round(255 * value) for value in signal)
