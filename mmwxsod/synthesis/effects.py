"""The effects. Each takes sRGB (B, 3, H, W), which it may overwrite, and parameters drawn from `looks.py`.

The caller clips the result. A batch runs the same kernels whatever its looks: a neutral parameter turns a step off.
Linear light is the square of sRGB, which is close to the standard curve and keeps a plain gain a plain gain.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mmwxsod.synthesis import fields
from mmwxsod.synthesis.sampling import Parameters


def precipitation(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """Rain or snow: layers of particles, which are the peaks of a noise, stretched along their fall."""
    size = _size(images)
    canvas = fields.canvas(size, 320, 1280)  # Any coarser, and thin streaks would alias.
    layers = fields.grain(p["width"], p["width"] * p["stretch"], p["wind"] + p["gust"], canvas, generator)
    layers.addcmul_(fields.patches(len(images), 5, canvas, generator, images.device), p["uneven"])
    layers.sub_(p["rarity"]).mul_(p["sharpness"]).sigmoid_().mul_(p["opacity"])
    cover = layers.sum(1, keepdim=True)
    reach = round(math.sqrt(canvas[0] * canvas[1]) / fields.SIDE)
    cover.lerp_(_box_blur(cover, reach), p["defocus"])
    cover = fields.resize(cover.add_(p["veil"]).clamp_(max=1), size)
    return _dull(images, p).mul_(p["shade"]).lerp_(p["colour"] * p["brightness"], cover)


def fog(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """Koschmieder's scattering, I t + A (1 - t). Depth is a random ground and vanishing point, blind to the scene."""
    size = _size(images)
    canvas = fields.canvas(size, 160, 160)
    density, billows = fields.clouds(p["extent"], canvas, generator).split(1, 1)
    _, y = fields.coordinates(canvas, images.device)
    # The logarithm of the optical depth, about 0 on average: 0.2 is the mean squared distance from the point.
    depth = fields.distance_squared(p["vanishing_point"], canvas).sub_(0.2).mul_(p["recession"]).neg_()
    depth.addcmul_(p["slope"], y, value=-1 / fields.SIDE).addcmul_(density, p["uneven"])
    cover = 1 - depth.exp_().mul_(p["thickness"]).neg_().exp_().clamp_(min=0.07)  # Something always shows.
    air = torch.addcmul(p["air"], billows, p["billows"]).clamp_(max=1).mul_(cover)
    cover, air = fields.resize(torch.cat([cover, air], 1), size).split(1, 1)
    images = _dull(images, p)
    if _needed(p["defocus"]):
        quarter = F.interpolate(images, fields.canvas(size, 1, fields.SIDE // 4), mode="area")
        images.lerp_(fields.resize(quarter, size), p["defocus"])
    images.addcmul_(images, cover, value=-1).addcmul_(air, p["tint"])
    if _needed(p["lamp_power"]):
        images.square_().addcmul_(_lamps(p, size)[0], p["lamp_colour"]).sqrt_()
    return images


def darkness(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """Less light, unevenly spread and coloured, seen by a sensor with shot noise and read noise."""
    light = _greyed(images, p).square_()
    if _needed(p["uneven"], p["toe"], p["lamps"]):
        level = _luma(light)
        exposure = fields.patches(len(images), 3, _size(images), generator, images.device).mul_(p["uneven"]).exp_()
        exposure.mul_(p["gain"].square()).mul_(torch.addcmul(1 - p["toe"], level, p["toe"]))
        exposure.addcmul_(level.square_().square_().square_(), p["lamps"])
    else:
        exposure = p["gain"].square()
    exposure = exposure * p["cast"]
    if _needed(p["lamp_power"]):
        glow, pool = _lamps(p, _size(images))
        light.mul_(torch.addcmul(exposure, pool, p["lamp_colour"])).addcmul_(glow, p["lamp_colour"])
    else:
        light.mul_(exposure)
    if _needed(p["shot"], p["read"]):
        deviation = torch.addcmul(p["read"].square(), light, p["shot"].square()).sqrt_()
        light.addcmul_(torch.randn(light.shape, generator=generator, device=light.device), deviation).clamp_(min=0)
    return light.sqrt_().mul_(255).round_().div_(255)  # So few levels are left that their steps show.


def overexposure(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """More light than the sensor holds: the excess blooms, the sun glares, and the rest clips."""
    size = _size(images)
    light = images.mul_(p["gain"]).square_()
    if _needed(p["bloom"], p["glare"], p["flare"]):
        canvas = fields.canvas(size, 48, 48)
        glow = F.interpolate(light, canvas, mode="bilinear").sub_(1).clamp_(0, 3).mul_(p["bloom"])
        glow = _box_blur(_box_blur(glow, 1), 1)
        falloff = fields.distance_squared(p["sun"], canvas).div_(p["sun_radius"].square()).add_(1).square_()
        light.add_(fields.resize(glow.addcdiv_(p["glare"], falloff).add_(p["flare"]), size))
    light.mul_(p["cast"])
    if _needed(p["shoulder"]):
        rolled_off = light.mul(2).sigmoid_().mul_(2).sub_(1)  # tanh, which is itself much slower on a CPU
        light.clamp_(max=1).lerp_(rolled_off, p["shoulder"])
    return light.sqrt_()


def _lamps(p: Parameters, size: fields.Size) -> tuple[Tensor, ...]:
    """Pairs of lamps, in linear light (B, 1, H, W): their own glow, and the far wider pool of light around them."""
    canvas = fields.canvas(size, 128, 128)
    x, y = (axis / fields.SIDE for axis in fields.coordinates(canvas, p["lamp_x"].device))
    # Folding each row about a pair's middle makes one lamp two, as a car's are. (B, pairs, h, w)
    distance = (x - p["lamp_x"]).abs_().sub_(p["lamp_gap"]).square_() + (y - p["lamp_y"]).square_()
    distance.div_(p["lamp_radius"].square())
    power = p["lamp_power"].clamp(min=0)
    glow = (distance + 1).pow_(-2).mul_(2).addcdiv_(p["lamp_halo"], distance / 12 + 1).mul_(power)
    pool = distance.div_(120).add_(1).reciprocal_().mul_(0.15 * power)
    return fields.resize(torch.stack([glow.sum(1), pool.sum(1)], 1), size).split(1, 1)


def _needed(*strengths: Tensor) -> bool:
    """Whether a step does anything. Asking a GPU would mean waiting for it, so there every step runs."""
    return not strengths[0].is_cpu or any(strength.any() for strength in strengths)


def _dull(images: Tensor, p: Parameters) -> Tensor:
    """What wet air does to the scene behind it: less colour, and less detail."""
    if _needed(p["blur"]):
        size = _size(images)
        canvas = fields.canvas(size, 1, fields.SIDE // 2)
        half = F.interpolate(images, canvas, mode="bilinear", antialias=size[0] > 3 * canvas[0])
        images.lerp_(fields.resize(half, size), p["blur"])
    return _greyed(images, p)


def _greyed(images: Tensor, p: Parameters) -> Tensor:
    return images.lerp_(_luma(images), p["grey"]) if _needed(p["grey"]) else images


def _box_blur(field: Tensor, reach: int) -> Tensor:
    width = 2 * reach + 1
    field = F.pad(field, (reach,) * 4, mode="replicate")
    return field.unfold(2, width, 1).mean(4).unfold(3, width, 1).mean(4)  # Several times avg_pool2d's speed on a CPU


def _luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return torch.lerp(red, blue, 0.28).lerp_(green, 0.59)


def _size(images: Tensor) -> fields.Size:
    return images.shape[2], images.shape[3]
