"""Shapes and crops; resampling an image, and filtering it."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

Shape = tuple[int, int]
MOST_SHRINK = 32  # In one stage. CUDA's bicubic filter has no room for more than 47.
LAST_SHRINK = 8  # Of several stages. The blur that earlier ones add is then too fine to show.


def shape_of(image: Tensor) -> Shape:
    return image.shape[-2], image.shape[-1]


def area_of(shape: Shape) -> int:
    return shape[0] * shape[1]


def scaled(shape: Shape, size: float | None) -> Shape:
    """The same aspect ratio with `size` as the shorter side."""
    scale = size / min(shape) if size else 1
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def with_area(shape: Shape, area: float) -> Shape:
    zoom = (area / area_of(shape)) ** 0.5
    return scaled(shape, zoom * min(shape))


def within(shape: Shape, side: float) -> Shape:
    """The same shape, or one shrunk to the area of a square of that side."""
    return shape if side_of(shape) <= side else with_area(shape, side**2)


def side_of(shape: Shape) -> float:
    """The side of a square of the same area."""
    return area_of(shape) ** 0.5


def resize(image: Tensor, shape: Shape, mode: str = "bicubic") -> Tensor:
    """Resample the last two axes. Bicubic can overshoot [0, 1] a little."""
    if shape_of(image) == shape:
        return image
    planes = image.reshape(1, -1, *shape_of(image))
    (height, width), (rows, columns) = shape_of(image), shape
    if max(height / rows, width / columns) > MOST_SHRINK:
        stage = min(height, LAST_SHRINK * rows), min(width, LAST_SHRINK * columns)
        planes = resize(planes, stage, mode)
    resized = F.interpolate(planes, shape, mode=mode, antialias=True)
    return resized.view(*image.shape[:-2], *shape)


def local_mean(images: Tensor, side: int) -> Tensor:
    """The mean over the square around each pixel, for an odd side."""
    rows = extended(images, side // 2).unfold(-2, side, 1).mean(-1)
    return sum(rows.unfold(-1, side, 1).unbind(-1), start=rows.new_zeros(())) / side


def blur(image: Tensor, width: float) -> Tensor:
    return resize(shrunk(image, width, "bilinear"), shape_of(image), "bilinear")


def cover(image: Tensor, shape: Shape) -> Tensor:
    """The largest centred crop with the aspect ratio of `shape`, resized to it."""
    height, width = shape_of(image)
    zoom = min(height / shape[0], width / shape[1])
    rows, columns = scaled(shape, zoom * min(shape))
    top, left = (height - rows) // 2, (width - columns) // 2
    crop = image[..., top : top + rows, left : left + columns]
    return resize(crop, shape).clamp(0, 1)


def shrunk(image: Tensor, factor: float, mode: str = "bicubic") -> Tensor:
    shape = shape_of(image)
    return resize(image, scaled(shape, min(shape) / factor), mode)


def extended(images: Tensor, margin: int) -> Tensor:
    """With the edge repeated outwards on all four sides."""
    return F.pad(images, (margin,) * 4, mode="replicate")


def finer_than(images: Tensor, shape: Shape) -> Tensor:
    """The detail that shrinking to that shape would lose: one band of a Laplacian pyramid."""
    return images - resize(resize(images, shape), shape_of(images))


class Crop(NamedTuple):
    rows: slice
    columns: slice

    @staticmethod
    def whole(shape: Shape) -> "Crop":
        return Crop(slice(0, shape[0]), slice(0, shape[1]))

    def of(self, image: Tensor) -> Tensor:
        return image[..., self.rows, self.columns]

    def paste(self, part: Tensor, image: Tensor) -> Tensor:
        if shape_of(part) == shape_of(image):
            return part
        pasted = image.clone()
        self.of(pasted).copy_(part)
        return pasted
