"""Random fields over the picture: what streaks, flakes and clouds are cut from.

Lengths are in units of 1/384 of the picture's side (the geometric mean of its height and width), so that one seed
gives one look at every resolution. Grain and clouds are fixed textures, seen through a random window that is
stretched for each image: one look-up does the work of a different blur kernel for every image and layer.
"""

import math
from functools import cache, lru_cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmwxsod.synthesis.resizing import Size

SIDE = 384
_GRAIN_ROWS, _GRAIN_COLUMNS = 2**13, 2**11
_GRAIN_SIGMA = 2  # Of the texture's blur, in columns. A peak is three times as wide.
_GRAIN_FINER = 8  # The rows lie this much closer than the columns, so that the nearest row will do.
_GRAIN_UNIT = 24 * 256  # A standard deviation, in int16
_CLOUD_TEXELS = 1024


def grain(width: Tensor, stretch: Tensor, angle: Tensor, size: Size, generator: torch.Generator) -> Tensor:
    """Normal noise (B, L, H, W) with peaks about `width` wide and `stretch` times as long, `angle` off the vertical.

    The texture is alike in all directions, so a window that is sheared shows the same noise as one that is turned.
    Each row of the result then reads along one row of the texture, in half the time that `grid_sample` takes a CPU.
    """
    x, y = (axis / width for axis in coordinates(size, width.device))
    # The QR decomposition of "turn, then stretch": across = (scale x + shear y), down = y / (scale stretch).
    sin, cos = angle.sin(), angle.cos()
    shortened = sin / stretch
    scale = torch.hypot(cos, shortened)
    shear = sin.addcdiv(shortened, stretch, value=-1).mul_(cos).div_(scale)
    left, top = torch.randint(2**15, 2**16, (2, *width.shape), generator=generator, dtype=x.dtype, device=x.device)
    texels = 3 * _GRAIN_SIGMA
    column = torch.addcmul(left, shear, y, value=texels).add(x.mul_(scale), alpha=texels)
    row = torch.addcdiv(top, y, scale * stretch, value=texels * _GRAIN_FINER).int()
    index = column.int().add_(row, alpha=_GRAIN_COLUMNS).bitwise_and_(_GRAIN_ROWS * _GRAIN_COLUMNS - 1).view(-1)
    packed = _grain_texture(width.device).index_select(0, index).view_as(column)
    return packed.float().addcmul_(packed.to(torch.int8), column.frac_(), value=256).mul_(1 / _GRAIN_UNIT)


def clouds(extent: Tensor, size: Size, generator: torch.Generator) -> Tensor:
    """Fractal noise (B, L, H, W) of about unit variance. `extent` (B, 2L, 1, 1) sizes the billows in x and y."""
    x, y = coordinates(size, extent.device)
    batch, extent = len(extent), extent.reshape(-1, 2, 1, 1)
    origin = torch.empty_like(extent).uniform_(-1, 1, generator=generator)
    grid = origin.add(torch.stack(torch.broadcast_tensors(x, y)) / extent, alpha=1 / 4).permute(0, 2, 3, 1)
    texture = _cloud_texture(extent.device).expand(len(grid), 1, -1, -1)
    return F.grid_sample(texture, grid, padding_mode="reflection", align_corners=False).view(batch, -1, *size)


def patches(count: int, cells: int, generator: torch.Generator, device: torch.device) -> Tensor:
    """Smooth normal noise (count, 1, 32, 32), `cells` patches across."""
    coarse = torch.randn(count, 1, cells, cells, generator=generator, device=device)
    return F.interpolate(coarse, (32, 32), mode="bicubic")


def distance_squared(centre: Tensor, size: Size) -> Tensor:
    """(B, 1, H, W) from `centre` (B, 2, 1, 1), which is x and y from the middle. Both are in sides of the picture."""
    x, y = coordinates(size, centre.device)
    return centre[:, :1].sub(x, alpha=1 / SIDE).square_() + centre[:, 1:].sub(y, alpha=1 / SIDE).square_()


def canvas(size: Size, least: int, most: int) -> Size:
    """`size`, scaled as little as will put its side between `least` and `most`."""
    side = math.sqrt(size[0] * size[1])
    scale = min(max(side, least), most) / side
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


@lru_cache(64)
def coordinates(size: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """x (W,) and y (H, 1) of the pixels' centres, from the middle of the picture."""
    step = SIDE / math.sqrt(size[0] * size[1])
    y, x = ((torch.arange(n, dtype=torch.float32, device=device) - (n - 1) / 2) * step for n in size)
    return x, y[:, None]


@cache
def _grain_texture(device: torch.device) -> Tensor:
    """Blurred noise that tiles, flattened.

    One look-up gives all that is needed to interpolate along a row: a texel is the int16 nearest to its value among
    those whose low byte, times 256, is the step to the next texel.
    """
    margin = 4 * _GRAIN_SIGMA + 1
    white = np.random.default_rng(0).standard_normal((_GRAIN_ROWS // _GRAIN_FINER, _GRAIN_COLUMNS), dtype=np.float32)
    noise = cv2.GaussianBlur(np.pad(white, margin, "wrap"), (0, 0), _GRAIN_SIGMA)[margin:-margin, margin:-margin]
    noise = _standardised(noise) * (_GRAIN_UNIT / 256)
    below = np.roll(noise, -1, 0)
    packed = np.empty((len(noise), _GRAIN_FINER, _GRAIN_COLUMNS), np.int16)
    for between in range(_GRAIN_FINER):
        rows = cv2.addWeighted(noise, 1 - between / _GRAIN_FINER, below, between / _GRAIN_FINER, 0)
        step = np.rint(np.roll(rows, -1, 1) - rows)
        packed[:, between] = np.rint(rows - step / 256).clip(-127, 127) * 256 + step
    return torch.from_numpy(packed.ravel()).to(device)


@cache
def _cloud_texture(device: torch.device) -> Tensor:
    noise = np.random.default_rng(1).standard_normal((_CLOUD_TEXELS, _CLOUD_TEXELS))
    cycles = np.hypot(np.fft.fftfreq(_CLOUD_TEXELS)[:, None], np.fft.rfftfreq(_CLOUD_TEXELS)) * _CLOUD_TEXELS
    noise = _standardised(np.fft.irfft2(np.fft.rfft2(noise) * np.maximum(cycles, 6) ** -1.65))
    return torch.from_numpy(noise.astype(np.float32)).to(device)


def _standardised(texture: np.ndarray) -> np.ndarray:
    return (texture - texture.mean()) / texture.std()
