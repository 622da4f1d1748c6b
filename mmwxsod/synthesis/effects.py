"""The effects. Each takes sRGB (B, 3, H, W), which it overwrites and returns, and parameters from `looks.py`.

The caller clips the result. A batch runs the same kernels whatever its looks: a neutral parameter turns a step off.
Linear light is the square of sRGB, which is close to the standard curve and keeps a plain gain a plain gain.
Fields are drawn on a canvas of bounded size and laid over the picture in strips, so none is ever as large as a photo.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mmwxsod.synthesis import fields
from mmwxsod.synthesis.resizing import Size, interpolate, resize, strips
from mmwxsod.synthesis.sampling import Parameters


def precipitation(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """Rain or snow: layers of particles, which are the peaks of a noise, stretched along their fall."""
    canvas = fields.canvas(_size(images), 320, 1280)  # Any coarser, and thin streaks would alias.
    layers = fields.grain(p["width"], p["stretch"], p["wind"] + p["gust"], canvas, generator)
    layers.addcmul_(resize(fields.patches(len(images), 5, generator, images.device), canvas), p["uneven"])
    layers.sub_(p["rarity"]).mul_(p["sharpness"]).sigmoid_()
    cover = p["veil"]
    for layer, opacity in zip(layers.split(1, 1), p["opacity"].split(1, 1), strict=True):
        cover = torch.addcmul(cover, layer, opacity)
    if _needed(p["defocus"]):
        cover.lerp_(_box_blur(cover, round(math.sqrt(canvas[0] * canvas[1]) / fields.SIDE)), p["defocus"])
    cover.clamp_(max=1)
    for strip, fit in strips(_dull(images, p)):
        strip.mul_(p["shade"]).lerp_(p["colour"] * p["brightness"], fit(cover))
    return images


def fog(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """Koschmieder's scattering, I t + A (1 - t). Depth is a random ground and vanishing point, blind to the scene."""
    size = _size(images)
    canvas = fields.canvas(size, 160, 160)
    density, billows = fields.clouds(p["extent"], canvas, generator).split(1, 1)
    _, y = fields.coordinates(canvas, images.device)
    # The logarithm of the optical depth, about 0 on average: 0.2 is the mean squared distance from the point.
    depth = (0.2 - fields.distance_squared(p["vanishing_point"], canvas)).mul_(p["recession"])
    depth.addcmul_(p["slope"], y, value=-1 / fields.SIDE).addcmul_(density, p["uneven"])
    cover = 1 - depth.exp_().mul_(p["thickness"]).neg_().exp_().clamp_(min=0.07)  # Something always shows.
    air = torch.addcmul(p["air"], billows, p["billows"]).clamp_(max=1).mul_(cover)
    _dull(images, p)
    if _needed(p["defocus"]):
        _blend(images, interpolate(images, fields.canvas(size, 1, fields.SIDE // 4), "area"), p["defocus"])
    glow = _lamps(p, size)[0] if _needed(p["lamp_power"]) else None
    for strip, fit in strips(images):
        strip.addcmul_(strip, fit(cover), value=-1).addcmul_(fit(air), p["tint"])
        if glow is not None:
            strip.square_().addcmul_(fit(glow), p["lamp_colour"]).sqrt_()
    return images


def darkness(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """Less light, unevenly spread and coloured, seen by a sensor with shot noise and read noise."""
    is_uneven = _needed(p["uneven"], p["toe"], p["lamps"])
    patches = fields.patches(len(images), 3, generator, images.device).mul_(p["uneven"]) if is_uneven else None
    lamps = _lamps(p, _size(images)) if _needed(p["lamp_power"]) else None
    for strip, fit in strips(images):
        light, exposure = _greyed(strip, p).square_(), p["gain"].square()
        if patches is not None:
            level = _luma(light)
            exposure = fit(patches).exp().mul_(exposure).mul_(torch.addcmul(1 - p["toe"], level, p["toe"]))
            exposure.addcmul_(level.square_().square_().square_(), p["lamps"])
        exposure = exposure * p["cast"]
        if lamps is not None:
            glow, pool = map(fit, lamps)
            light.mul_(torch.addcmul(exposure, pool, p["lamp_colour"])).addcmul_(glow, p["lamp_colour"])
        else:
            light.mul_(exposure)
        if _needed(p["shot"], p["read"]):
            deviation = light.mul(p["shot"].square()).add_(p["read"].square()).sqrt_()
            light.addcmul_(torch.randn(light.shape, generator=generator, device=light.device), deviation).clamp_(min=0)
        light.sqrt_().mul_(255).round_().div_(255)  # So few levels are left that their steps show.
    return images


def overexposure(images: Tensor, p: Parameters, generator: torch.Generator) -> Tensor:
    """More light than the sensor holds: the excess blooms, the sun glares, and the rest clips."""
    light, glow = images.mul_(p["gain"]).square_(), None
    if _needed(p["bloom"], p["glare"], p["flare"]):
        canvas = fields.canvas(_size(images), 48, 48)
        glow = interpolate(light, canvas, "bilinear").sub_(1).clamp_(0, 3).mul_(p["bloom"])
        falloff = fields.distance_squared(p["sun"], canvas).div_(p["sun_radius"].square()).add_(1).square_()
        glow = _box_blur(_box_blur(glow, 1), 1).addcdiv_(p["glare"], falloff).add_(p["flare"])
    for strip, fit in strips(light):
        if glow is not None:
            strip.add_(fit(glow))
        strip.mul_(p["cast"])
        if _needed(p["shoulder"]):
            rolled_off = strip.mul(2).sigmoid_().mul_(2).sub_(1)  # tanh, which is itself much slower on a CPU
            strip.clamp_(max=1).lerp_(rolled_off, p["shoulder"])
    return light.sqrt_()


def _lamps(p: Parameters, size: Size) -> tuple[Tensor, Tensor]:
    """Pairs of lamps, in linear light (B, 1, h, w): their own glow, and the far wider pool of light around them."""
    canvas = fields.canvas(size, 128, 128)
    x, y = fields.coordinates(canvas, p["lamp_x"].device)
    x, y = p["lamp_x"].sub(x, alpha=1 / fields.SIDE), p["lamp_y"].sub(y, alpha=1 / fields.SIDE)
    # Folding each row about a pair's middle makes one lamp two, as a car's are. (B, pairs, h, w)
    distance = x.abs_().sub_(p["lamp_gap"]).square_() + y.square_()
    distance.div_(p["lamp_radius"].square())
    power = p["lamp_power"].clamp(min=0)
    glow = (distance + 1).pow_(-2).mul_(2).addcdiv_(p["lamp_halo"], distance + 12, value=12).mul_(power)
    pool = 0.15 * 120 * power / distance.add_(120)
    return glow.sum(1, keepdim=True), pool.sum(1, keepdim=True)


def _needed(*strengths: Tensor) -> bool:
    """Whether a step does anything. Asking a GPU would mean waiting for it, so there every step runs."""
    return not strengths[0].is_cpu or any(strength.any() for strength in strengths)


def _dull(images: Tensor, p: Parameters) -> Tensor:
    """What wet air does to the scene behind it: less colour, and less detail."""
    if _needed(p["blur"]):
        size = _size(images)
        canvas = fields.canvas(size, 1, fields.SIDE // 2)
        _blend(images, interpolate(images, canvas, "bilinear", antialias=size[0] > 3 * canvas[0]), p["blur"])
    for strip, _ in strips(images):
        _greyed(strip, p)
    return images


def _blend(images: Tensor, smaller: Tensor, share: Tensor) -> None:
    for strip, fit in strips(images):
        strip.lerp_(fit(smaller), share)


def _greyed(images: Tensor, p: Parameters) -> Tensor:
    return images.lerp_(_luma(images), p["grey"]) if _needed(p["grey"]) else images


def _box_blur(field: Tensor, reach: int) -> Tensor:
    width = 2 * reach + 1
    field = F.pad(field, (reach,) * 4, mode="replicate")
    return field.unfold(2, width, 1).mean(4).unfold(3, width, 1).mean(4)  # Several times avg_pool2d's speed on a CPU


def _luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return torch.lerp(red, blue, 0.28).lerp_(green, 0.59)


def _size(images: Tensor) -> Size:
    return images.shape[2], images.shape[3]
