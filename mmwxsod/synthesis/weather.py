"""WXSOD's nine classes of weather, for a batch on any device."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from mmwxsod.runtime.transfer import to_device
from mmwxsod.synthesis import effects, looks
from mmwxsod.taxonomy import WEATHERS

# In the order they apply: rain and snow fall in front of the fog. Each lists its own class, then its mixtures.
_EFFECTS = (
    (effects.fog, looks.FOG, ("fog", "rainafog", "snowafog")),
    (effects.precipitation, looks.RAIN, ("rain", "rainafog", "rainasnow")),
    (effects.precipitation, looks.SNOW, ("snow", "snowafog", "rainasnow")),
    (effects.darkness, looks.DARK, ("dark",)),
    (effects.overexposure, looks.LIGHT, ("light",)),
)


@torch.no_grad()
def apply_weather(images: Tensor, labels: Sequence[int], severity: Tensor, generator: torch.Generator) -> Tensor:
    """A copy of `images`, float sRGB (B, 3, H, W) in [0, 1], each in its own weather with a look drawn at random.

    `labels` are indices into `WEATHERS`, on the host. `severity` (B,) runs from 0, mild, to 1, extreme. It and
    `generator` are on the images' device. After the first call on a device, nothing here waits for that device.
    """
    if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
        raise ValueError(f"Images must be float (B, 3, H, W), not {images.dtype} {tuple(images.shape)}.")
    if len(labels) != len(images) or severity.shape != (len(images),):
        raise ValueError(f"{len(images)} images have {len(labels)} labels and severity {tuple(severity.shape)}.")
    if not all(0 <= label < len(WEATHERS) for label in labels):
        raise ValueError(f"Labels must index {WEATHERS}, but they are {list(labels)}.")
    if all(WEATHERS[label] == "clean" for label in labels):
        return images.clone()
    result = images.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
    _paint(result, [WEATHERS[label] for label in labels], severity, generator)
    return result.to(images.dtype)


def _paint(images: Tensor, names: Sequence[str], severity: Tensor, generator: torch.Generator) -> None:
    """In place, on contiguous float32 images of which at least one gets weather."""
    subsets = [[i for i, name in enumerate(names) if name in classes] for _, _, classes in _EFFECTS]
    is_mixed = [names[i] != classes[0] for subset, (*_, classes) in zip(subsets, _EFFECTS, strict=True) for i in subset]
    plan = torch.tensor([[i for subset in subsets for i in subset], is_mixed], device="cpu")
    index, mixed = to_device(plan, images.device)

    # The parts of a mixture are seldom equally strong, so either may fall well short of the severity.
    shortfall = torch.rand(index.shape, generator=generator, device=images.device).square_().mul_(mixed)
    strength = severity.index_select(0, index).float().clamp_(0, 1)
    strength.addcmul_(strength, shortfall, value=-0.7)

    counts = [len(subset) for subset in subsets]
    parts = zip(_EFFECTS, counts, index.split(counts), strength.split(counts), strict=True)
    for (effect, ranges, _), count, rows, level in parts:
        if count == len(names):
            effect(images, ranges.draw(level, generator), generator).clamp_(0, 1)
        elif count:
            subset = effect(images.index_select(0, rows), ranges.draw(level, generator), generator)
            images.index_copy_(0, rows, subset.clamp_(0, 1))


@torch.inference_mode()
def weather_photo(photo: np.ndarray, weather: str, severity: float, seed: int = 0) -> np.ndarray:
    """One uint8 RGB photo (H, W, 3) in `weather`, which is one of `WEATHERS`, on the CPU."""
    if weather not in WEATHERS:
        raise ValueError(f"The weather must be one of {WEATHERS}, not {weather!r}.")
    if photo.dtype != np.uint8 or photo.shape[2:] != (3,):
        raise ValueError(f"The photo must be uint8 (H, W, 3), not {photo.dtype} {photo.shape}.")
    if weather == "clean":
        return photo.copy()
    images = torch.from_numpy(np.stack(cv2.split(photo), dtype=np.float32))[None].mul_(1 / 255)
    _paint(images, [weather], images.new_tensor([severity]), torch.Generator().manual_seed(seed))
    levels = [cv2.convertScaleAbs(plane, alpha=255) for plane in images[0].numpy()]
    del images  # It is most of the memory that a large photo takes.
    return cv2.merge(levels)
