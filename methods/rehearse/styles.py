"""Random changes of style. Each takes and returns pixels in [0, 1], and treats images apart."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, conv2d, grid_sample, interpolate, pad

Style = Callable[[Tensor], Tensor]


def restyle(images: Tensor, chances: Mapping[Style, float], factor: float = 1) -> Tensor:
    """Apply each style, in order, to its share of the images."""
    images = images.clone(memory_format=torch.contiguous_format)
    for style, chance in chances.items():
        chosen = (torch.rand(len(images)) < factor * chance).nonzero()[:, 0].to(images.device)
        if len(chosen):
            images[chosen] = style(images[chosen]).clamp_(0, 1)
    return images


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return like.new_empty(len(like), channels, 1, 1).uniform_(low, high)


def warp(images: Tensor) -> Tensor:
    angle, slant, size, aspect, right, down = images.new_empty(6, len(images)).uniform_(-1, 1)
    angle, slant = angle * math.radians(20), slant / 4
    width, height = (size / 4 + aspect / 8).exp(), (size / 4 - aspect / 8).exp()
    cos, sin = angle.cos(), angle.sin()
    rows = [width * cos, width * (slant - sin), right / 7, height * sin, height * cos, down / 7]
    grid = affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
    # Clamping repeats the border, which MPS has no padding mode for.
    edge = 1 - 1 / images.shape[-1]
    return grid_sample(images, grid.clamp(-edge, edge), align_corners=False)


def texture(like: Tensor) -> Tensor:
    """Coloured clouds, with detail at several scales."""
    side, total = like.shape[-1], like.new_zeros(len(like), 3, 1, 1)
    for cells in (2, 5, 14, side // 3):
        noise = like.new_empty(len(like), 4, cells, cells).normal_()
        noise = (noise[:, :1] + noise[:, 1:] / 2) * uniform(like, 0, 1) ** 2
        total = interpolate(total, cells, mode="bilinear") + noise
    return interpolate((total + uniform(like, -1, 1, 3)).sigmoid(), side, mode="bilinear")


def clutter(images: Tensor) -> Tensor:
    """Let a texture show through wherever the image has the colour of its border."""
    edge = [images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]]
    ground = torch.cat(edge, 2).sort(2).values[:, :, 2 * images.shape[-1], None, None]
    figure = (images - ground).abs().amax(1, keepdim=True) / uniform(images, 0.05, 0.5)
    return torch.lerp(images, texture(images), (1 - figure).relu() * uniform(images, 0.3, 1))


def random_filter(images: Tensor) -> Tensor:
    """A random convolution (Xu et al., 2021), which keeps shapes and changes all else."""
    count, _, side, _ = images.shape
    kernels = images.new_empty(3 * count, 3, 3, 3).normal_()
    spread = uniform(images, 0, 1).repeat_interleave(3, 0)
    kernels[:, :, ::2] *= spread
    kernels[:, :, 1, ::2] *= spread[..., 0]
    padded = pad(images, [1] * 4, "replicate").reshape(1, 3 * count, side + 2, side + 2)
    filtered = conv2d(padded, kernels, groups=count).reshape(images.shape)
    filtered = filtered - filtered.mean((2, 3), keepdim=True)
    filtered = filtered / (filtered.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-4)
    return (filtered * uniform(images, 0.5, 1.5) + uniform(images, -1, 1, 3)).sigmoid()


def grey(images: Tensor) -> Tensor:
    return images.mean(1, keepdim=True).expand_as(images).clone()


def outline(images: Tensor) -> Tensor:
    """Dark edges on white."""
    smooth = pad(_smoothed(images.mean(1, keepdim=True)), [1] * 4, "replicate")
    across = smooth[:, :, 1:-1, 2:] - smooth[:, :, 1:-1, :-2]
    down = smooth[:, :, 2:, 1:-1] - smooth[:, :, :-2, 1:-1]
    edges = torch.hypot(across, down)
    edges = edges / (edges.square().mean((2, 3), keepdim=True).sqrt() + 1e-4)
    ink = ((edges - uniform(images, 0.5, 2)) * uniform(images, 0.7, 3)).clamp(0, 1)
    return (1 - ink).expand_as(images).clone()


def cartoon(images: Tensor) -> Tensor:
    """A few flat colours within dark outlines."""
    levels = uniform(images, 2, 5)
    return (_smoothed(images) * levels).round() / levels * outline(images)


def blur(images: Tensor) -> Tensor:
    once = _smoothed(images)
    amount = uniform(images, 0, 2)
    softer = torch.lerp(images, once, amount.clamp(max=1))
    return torch.lerp(softer, _smoothed(_smoothed(once)), (amount - 1).clamp(min=0))


def light(images: Tensor) -> Tensor:
    """Another contrast, brightness and colour cast."""
    mean = images.mean((1, 2, 3), keepdim=True)
    shift = uniform(images, -0.15, 0.1) + uniform(images, -0.05, 0.05, 3)
    return (images - mean) * uniform(images, 0.3, 1.2) + mean + shift


def _smoothed(images: Tensor) -> Tensor:
    padded = pad(images, [1] * 4, "replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


STYLES: dict[str, dict[Style, float]] = {
    "photos": {
        warp: 0.5,
        clutter: 0.5,
        outline: 0.2,
        cartoon: 0.15,
        random_filter: 0.15,
        grey: 0.1,
        blur: 0.3,
        light: 0.5,
    },
    "glyphs": {warp: 0.9, clutter: 0.5, random_filter: 0.7, blur: 0.5, light: 0.5},
}
