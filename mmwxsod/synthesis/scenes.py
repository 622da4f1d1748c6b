"""Drawn scenes, for a demo or a test that has no photos: a bold shape or two on a muted, textured background."""

from pathlib import Path

import cv2
import numpy as np

from mmwxsod.images import write_image
from mmwxsod.utils.files import PathLike


def draw_scenes(
    images_dir: PathLike, masks_dir: PathLike, count: int, size: int | tuple[int, int] = 96, seed: int = 0
) -> None:
    """Write `count` scenes of `size` (a side, or H and W) as `00000.png` and so on, each with its mask."""
    height, width = (size, size) if isinstance(size, int) else size
    for index in range(count):
        image, mask = draw_scene(height, width, np.random.default_rng([seed, index]))
        write_image(Path(images_dir, f"{index:05d}.png"), image)
        write_image(Path(masks_dir, f"{index:05d}.png"), mask)


def draw_scene(height: int, width: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB image (H, W, 3) and its 0/255 mask (H, W)."""

    def texture(cells: int, channels: int = 1) -> np.ndarray:
        coarse = rng.standard_normal((cells, cells, channels), dtype=np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).reshape(height, width, channels)

    sky, ground = (_colour(rng, saturation=(0.03, 0.25), value=(0.35, 0.7)) for _ in range(2))
    image = np.linspace(sky, ground, height)[:, None] + 0.015 * texture(4, 3)
    image += 0.05 * texture(6) + 0.03 * texture(14) + 0.015 * texture(40)
    mask = np.zeros((height, width), np.uint8)
    for radius in [rng.uniform(0.18, 0.34), rng.uniform(0.12, 0.2)][: 1 + (rng.random() < 0.3)]:
        centre = rng.uniform(radius, 1 - radius, 2) * (width, height)
        corners = _outline(rng) * radius * min(height, width) + centre
        shape = cv2.fillPoly(np.zeros_like(mask), [corners.round().astype(np.int32)], 255)
        paint = _colour(rng, saturation=(0.7, 1), value=(0.65, 1)) * (1 + 0.08 * texture(5))
        image = np.where(shape[..., None], paint, image)
        mask[shape > 0] = 255
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8), mask


def _colour(rng: np.random.Generator, saturation: tuple[float, float], value: tuple[float, float]) -> np.ndarray:
    hsv = np.array([[[rng.uniform(0, 360), rng.uniform(*saturation), rng.uniform(*value)]]], np.float32)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0]


def _outline(rng: np.random.Generator) -> np.ndarray:
    """The corners (N, 2) of a polygon, an ellipse or a lobed blob, about 1 from the origin."""
    corners = rng.choice([3, 4, 5, 6, 48, 48, 48])
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    lobes = rng.uniform(0, 0.25) * np.cos(rng.integers(2, 6) * angles)
    points = (1 + lobes) * (np.cos(angles) + 1j * rng.uniform(0.7, 1) * np.sin(angles))
    points *= np.exp(2j * np.pi * rng.random())
    return np.stack([points.real, points.imag], 1)
