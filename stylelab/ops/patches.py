"""An image as overlapping square patches, and back."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from stylelab.ops.resize import Shape, extended, shape_of
from stylelab.ops.statistics import transport

VARIANCE_FLOOR = 1e-5  # Patterns fainter than this in a patch are noise, and are not boosted.


def patches(image: Tensor, side: int) -> Tensor:
    """A view of the patch around every pixel: (H, W, 3, side, side), for an odd side."""
    windows = extended(image, side // 2).unfold(1, side, 1).unfold(2, side, 1)
    return windows.permute(1, 2, 0, 3, 4)


def random_places(image: Tensor, count: int, rng: Generator) -> Tensor:
    """(2, count) of row and column, drawn on the CPU so that a seed means one thing everywhere."""
    places = [torch.randint(n, (count,), generator=rng, device="cpu") for n in shape_of(image)]
    return torch.stack(places).to(image.device)


def patches_at(image: Tensor, side: int, places: Tensor) -> Tensor:
    rows, columns = places
    return patches(image, side)[rows, columns]


def overlay(pieces: Tensor, window: Tensor, shape: Shape, stride: int) -> Tensor:
    """An image from (N, 3, side, side) patches, one for every `stride`-th pixel each way.
    Where they overlap they are averaged, with `window` as the weights."""
    ones = torch.ones_like(pieces[:, :1])  # A fourth channel sums the weights.
    weighted = torch.cat([pieces, ones], dim=1) * window
    side = len(window)
    total = F.fold(weighted.flatten(1).T, shape, side, padding=side // 2, stride=stride)
    return total[:3] / total[3]


def filter_towards(image: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """Filter an image so that its patches, sampled in `ours`, get the statistics of `theirs`: their
    colours, and their sharpness at every small scale and in every direction."""
    matrix, offset = transport(ours.flatten(1), theirs.flatten(1), VARIANCE_FLOOR)
    side = ours.shape[-1]
    # Only each patch's centre pixel is wanted, and that part of the map is a convolution.
    centre = slice(side * side // 2, None, side * side)
    kernel = matrix[:, centre].T.reshape(3, 3, side, side)
    return F.conv2d(extended(image, side // 2), kernel, offset[centre].clone())
