"""Displacement fields. A field is (2, H, W), x then y in pixels: where each output pixel reads."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.ops.resize import shape_of


def coordinates(like: Tensor) -> Tensor:
    """Every pixel's own (x, y)."""
    height, width = shape_of(like)
    x = torch.arange(width, device=like.device, dtype=torch.float32)
    y = torch.arange(height, device=like.device, dtype=torch.float32)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def warp(image: Tensor, field: Tensor) -> Tensor:
    """S(x + D_x, y + D_y) of PixelShuffler's section 3.2: bilinear, with the border repeated."""
    height, width = shape_of(image)
    source = coordinates(field) + field
    if not field.requires_grad and torch.equal(field, field.round()):
        # Whole-pixel moves are copies; grid_sample's rescaling would round them.
        columns = source[0].clamp(0, width - 1).long()
        rows = source[1].clamp(0, height - 1).long()
        return image[:, rows, columns]
    pixel = field.new_tensor([2 / width, 2 / height])  # grid_sample's picture spans -1 to 1.
    grid = (source + 0.5) * pixel[:, None, None] - 1
    grid = grid.permute(1, 2, 0)[None]
    if image.device.type == "mps":  # It has no border padding.
        limit = grid.new_tensor([1 - 1 / width, 1 - 1 / height])
        return F.grid_sample(image[None], grid.clamp(-limit, limit), align_corners=False)[0]
    return F.grid_sample(image[None], grid, padding_mode="border", align_corners=False)[0]


def compose(first: Tensor, second: Tensor) -> Tensor:
    """The one field that does what warping by `first` and then by `second` does."""
    return second + warp(first, second)


def field_from_indices(indices: Tensor, style_width: int) -> Tensor:
    """The field that makes each output pixel read the style pixel with this flat index."""
    source = torch.stack([indices % style_width, indices // style_width])
    return source - coordinates(indices)
