"""Shapes, and resampling an image to another."""

import torch.nn.functional as F
from torch import Tensor

Shape = tuple[int, int]


def shape_of(image: Tensor) -> Shape:
    return image.shape[-2], image.shape[-1]


def scaled(shape: Shape, size: float | None) -> Shape:
    """The same aspect ratio with `size` as the shorter side."""
    scale = size / min(shape) if size else 1
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def with_area(shape: Shape, area: float) -> Shape:
    return scaled(shape, min(shape) * (area / (shape[0] * shape[1])) ** 0.5)


def side_of(shape: Shape) -> float:
    """The side of a square of the same area."""
    return (shape[0] * shape[1]) ** 0.5


def resize(image: Tensor, shape: Shape, mode: str = "bicubic") -> Tensor:
    """Resample the last two axes. Bicubic can overshoot [0, 1] a little."""
    if shape_of(image) == shape:
        return image
    planes = image.reshape(1, -1, *shape_of(image))
    return F.interpolate(planes, shape, mode=mode, antialias=True).view(*image.shape[:-2], *shape)


def local_mean(images: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(F.pad(images, (side // 2,) * 4, "replicate"), side, stride=1)


def blur(image: Tensor, width: float) -> Tensor:
    shape = shape_of(image)
    return resize(resize(image, scaled(shape, min(shape) / width), "bilinear"), shape, "bilinear")


def cover(image: Tensor, shape: Shape) -> Tensor:
    """The largest centred crop with the aspect ratio of `shape`, resized to it."""
    height, width = shape_of(image)
    h, w = scaled(shape, min(shape) * min(height / shape[0], width / shape[1]))
    top, left = (height - h) // 2, (width - w) // 2
    return resize(image[..., top : top + h, left : left + w], shape).clamp(0, 1)
