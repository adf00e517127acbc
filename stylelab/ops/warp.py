"""Displacement fields. A field is (2, H, W), x then y in pixels: where each output pixel reads."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.ops.graphs import constant
from stylelab.ops.resize import Shape, resize, shape_of


def coordinates(like: Tensor) -> Tensor:
    """Every pixel's own (x, y)."""
    height, width = shape_of(like)
    x = torch.arange(width, device=like.device, dtype=torch.float32)
    y = torch.arange(height, device=like.device, dtype=torch.float32)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def interpolated(image: Tensor, field: Tensor, mode: str = "bilinear") -> Tensor:
    """S(x + D_x, y + D_y) of PixelShuffler's section 3.2, with the border repeated outwards.

    `mode` is bilinear, or bicubic, which blurs less.
    """
    height, width = shape_of(image)
    source = coordinates(field) + field
    pixel = constant((2 / width, 2 / height), field.device)  # grid_sample's picture spans -1 to 1.
    grid = (source + 0.5) * pixel[:, None, None] - 1
    grid = grid.permute(1, 2, 0)[None]
    if image.device.type == "mps":  # It has no border padding.
        limit = constant((1 - 1 / width, 1 - 1 / height), image.device)
        return F.grid_sample(image[None], grid.clamp(-limit, limit), mode, align_corners=False)[0]
    if mode == "bicubic" and grid.shape[1] % 2 == 0:  # A CPU gives each of a batch one core.
        images, grids = image.expand(2, -1, -1, -1), torch.cat(grid.chunk(2, dim=1))
        halves = F.grid_sample(images, grids, mode, padding_mode="border", align_corners=False)
        return torch.cat(list(halves), dim=1)
    return F.grid_sample(image[None], grid, mode, padding_mode="border", align_corners=False)[0]


def warp(image: Tensor, field: Tensor, mode: str = "bilinear") -> Tensor:
    """`interpolated`, except that a field of whole pixels copies them with no rounding at all."""
    if field.requires_grad or not torch.equal(field, field.round()):
        return interpolated(image, field, mode)
    height, width = shape_of(image)
    x, y = coordinates(field) + field
    return image[:, y.clamp(0, height - 1).long(), x.clamp(0, width - 1).long()]


def compose(first: Tensor, second: Tensor) -> Tensor:
    """The one field that does what warping by `first` and then by `second` does."""
    return second + interpolated(first, second)


def resize_field(field: Tensor, shape: Shape) -> Tensor:
    """The same motion in a picture of another size."""
    height, width = shape_of(field)
    zoom = field.new_tensor([shape[1] / width, shape[0] / height])
    return resize(field * zoom[:, None, None], shape, "bilinear")


def field_from_indices(indices: Tensor, style_width: int) -> Tensor:
    """The field that makes each output pixel read the style pixel with this flat index."""
    source = torch.stack([indices % style_width, indices // style_width])
    return source - coordinates(indices)
