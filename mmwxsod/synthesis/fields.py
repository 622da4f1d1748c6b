"""Random fields over the picture: what streaks, flakes and clouds are cut from.

Lengths are in units of 1/384 of the picture's side (the geometric mean of its height and width), so that one seed
gives one look at every resolution. Grain and clouds are fixed textures, seen through a random window that is turned and
stretched for each image: one `grid_sample` does the work of a different blur kernel for every image and layer.
"""

import math
from functools import cache, lru_cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]

SIDE = 384
_GRAIN_TEXELS, _GRAIN_SIGMA = 2048, 2.0
_CLOUD_TEXELS = 1024


def grain(width: Tensor, length: Tensor, angle: Tensor, size: Size, generator: torch.Generator) -> Tensor:
    """Normal noise (B, L, H, W) whose peaks are about `width` by `length`, `angle` radians off the vertical."""
    texel = torch.stack([width, length], 2) * (_GRAIN_TEXELS / 2 / (3 * _GRAIN_SIGMA))
    return _window(_grain_texture(width.device), texel, angle, size, generator)


def clouds(extent: Tensor, size: Size, generator: torch.Generator) -> Tensor:
    """Fractal noise (B, L, H, W) of about unit variance. `extent` (B, 2L, 1, 1) sizes the billows in x and y."""
    texel = extent.unflatten(1, (-1, 2)) * 4
    return _window(_cloud_texture(extent.device), texel, torch.zeros_like(texel[:, :, 0]), size, generator)


def patches(count: int, cells: int, size: Size, generator: torch.Generator, device: torch.device) -> Tensor:
    """Smooth normal noise (count, 1, H, W), `cells` patches across."""
    coarse = torch.randn(count, 1, cells, cells, generator=generator, device=device)
    return resize(F.interpolate(coarse, (32, 32), mode="bicubic"), size)


def distance_squared(centre: Tensor, size: Size) -> Tensor:
    """(B, 1, H, W) from `centre` (B, 2, 1, 1), which is x and y from the middle. Both are in sides of the picture."""
    x, y = coordinates(size, centre.device)
    return centre[:, :1].sub(x, alpha=1 / SIDE).square_() + centre[:, 1:].sub(y, alpha=1 / SIDE).square_()


def canvas(size: Size, least: int, most: int) -> Size:
    """`size`, scaled as little as will put its side between `least` and `most`."""
    side = math.sqrt(size[0] * size[1])
    scale = min(max(side, least), most) / side
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def resize(field: Tensor, size: Size) -> Tensor:
    if field.shape[2:] == size:
        return field
    return F.interpolate(field, size, mode="area" if field.shape[2] > 1.5 * size[0] else "bilinear")


@lru_cache(64)
def coordinates(size: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """x (W,) and y (H, 1) of the pixels' centres, from the middle of the picture."""
    step = SIDE / math.sqrt(size[0] * size[1])
    y, x = ((torch.arange(n, dtype=torch.float32, device=device) - (n - 1) / 2) * step for n in size)
    return x, y[:, None]


def _window(texture: Tensor, half: Tensor, angle: Tensor, size: Size, generator: torch.Generator) -> Tensor:
    """Sample (B, L, H, W). `half` (B, L, 2, 1, 1) is the length that half of the texture covers, along each axis."""
    x, y = coordinates(size, half.device)
    axes = torch.stack([angle, angle + math.pi / 2], 2)
    origin = torch.empty_like(half).uniform_(-1, 1, generator=generator)
    # Broadcast sums, not a matrix product: TF32 and autocast would round the coordinates to several texels.
    grid = torch.addcmul(origin, axes.sin() / half, y) + axes.cos() / half * x
    grid = grid.flatten(0, 1).permute(0, 2, 3, 1)
    field = F.grid_sample(texture.expand(len(grid), 1, -1, -1), grid, padding_mode="reflection", align_corners=False)
    return field.view(*half.shape[:2], *size)


@cache
def _grain_texture(device: torch.device) -> Tensor:
    noise = np.random.default_rng(0).standard_normal((_GRAIN_TEXELS, _GRAIN_TEXELS), dtype=np.float32)
    return _standardised(cv2.GaussianBlur(noise, (0, 0), _GRAIN_SIGMA), device)


@cache
def _cloud_texture(device: torch.device) -> Tensor:
    noise = np.random.default_rng(1).standard_normal((_CLOUD_TEXELS, _CLOUD_TEXELS))
    cycles = np.hypot(np.fft.fftfreq(_CLOUD_TEXELS)[:, None], np.fft.rfftfreq(_CLOUD_TEXELS)) * _CLOUD_TEXELS
    return _standardised(np.fft.irfft2(np.fft.rfft2(noise) * np.maximum(cycles, 6) ** -1.65), device)


def _standardised(texture: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor((texture - texture.mean()) / texture.std(), dtype=torch.float32, device=device)
