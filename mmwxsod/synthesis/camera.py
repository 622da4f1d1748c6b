"""What happens to a scene on its way into a file, whatever its weather: a lens, a sensor, resizing and JPEG."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from mmwxsod.synthesis.sampling import Looks

# `defocus` blends in a copy of half the size; a negative one sharpens. `quality` is JPEG's.
CAMERA = Looks(
    dict(defocus=0, noise=0, quality=(55, 97)),
    (4, {}),
    (2, dict(defocus=(-0.8, 0), noise=(0, 0.008))),  # A phone
    (2, dict(defocus=(0, 0.7), noise=(0, 0.02))),
    (1, dict(defocus=(0.3, 1), quality=(30, 70))),  # A frame of video, passed round the web
)
# The JPEG standard's quantisation tables (ITU-T T.81, annex K), for quality 50
_LUMA = (
    (16, 11, 10, 16, 24, 40, 51, 61),
    (12, 12, 14, 19, 26, 58, 60, 55),
    (14, 13, 16, 24, 40, 57, 69, 56),
    (14, 17, 22, 29, 51, 87, 80, 62),
    (18, 22, 37, 56, 68, 109, 103, 77),
    (24, 35, 55, 64, 81, 104, 113, 92),
    (49, 64, 78, 87, 103, 121, 120, 101),
    (72, 92, 95, 98, 112, 100, 103, 99),
)
_CHROMA_CORNER = ((17, 18, 24, 47), (18, 21, 26, 66), (24, 26, 56, 99), (47, 66, 99, 99))  # The rest is 99.


def apply_camera(images: Tensor, scale: float, generator: torch.Generator) -> Tensor:
    """sRGB (B, 3, H, W) in 0..1 as if each had been saved at `scale` times its size by a camera of its own."""
    p = CAMERA.draw(images.new_zeros(len(images)), generator)
    size = images.shape[2:]
    saved = [16 * max(round(side * scale / 16), 1) for side in size]  # whole blocks, in the chroma too
    images = F.interpolate(images, saved, mode="bilinear")
    images = images.lerp_(F.interpolate(F.avg_pool2d(images, 2), saved, mode="bilinear"), p["defocus"])
    images.addcmul_(torch.randn(images.shape, generator=generator, device=images.device), p["noise"]).clamp_(0, 1)
    return F.interpolate(jpeg(images, p["quality"]), size, mode="bilinear")


def jpeg(images: Tensor, quality: Tensor) -> Tensor:
    """JPEG's losses with 4:2:0 chroma, on any device. The sides are multiples of 16, and `quality` is (B, 1, 1, 1)."""
    dct, tables = _constants(images.device)
    strength = torch.where(quality < 50, 50 / quality, 2 - quality / 50)
    steps = (tables * strength).round_().clamp_(1, 255) / 255  # (B, 2, 1, 64)

    def quantised(planes: Tensor, step: Tensor) -> Tensor:
        blocks = planes.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)  # (B, C, h, w, 8, 8)
        spectrum = (blocks.reshape(*planes.shape[:2], -1, 64) @ dct.T).div_(step).round_().mul_(step)
        return (spectrum @ dct).view(blocks.shape).transpose(3, 4).reshape(planes.shape)

    red, green, blue = images.split(1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = F.avg_pool2d(torch.cat([(blue - luma) / 1.772, (red - luma) / 1.402], 1), 2)
    luma = quantised(luma - 128 / 255, steps[:, :1]) + 128 / 255
    cb, cr = F.interpolate(quantised(chroma, steps[:, 1:]), scale_factor=2, mode="bilinear").split(1, 1)
    return torch.cat([luma + 1.402 * cr, luma - 0.344136 * cb - 0.714136 * cr, luma + 1.772 * cb], 1).clamp_(0, 1)


@cache
def _constants(device: torch.device) -> tuple[Tensor, Tensor]:
    """The DCT of a flattened block (64, 64), and the two tables (2, 1, 64)."""
    index = torch.arange(8.0)
    basis = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16) / 2
    basis[0] /= math.sqrt(2)
    tables = torch.stack([torch.tensor(_LUMA), F.pad(torch.tensor(_CHROMA_CORNER), (0, 4, 0, 4), value=99)])
    return torch.kron(basis, basis).to(device), tables.view(2, 1, 64).float().to(device)
