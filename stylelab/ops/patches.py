"""An image as overlapping square patches, and back."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.ops.resize import Shape
from stylelab.ops.statistics import transport


def patches(image: Tensor, side: int) -> Tensor:
    """A view of the patch around every pixel: (H, W, 3, side, side), for an odd side."""
    padded = F.pad(image, (side // 2,) * 4, mode="replicate")
    return padded.unfold(1, side, 1).unfold(2, side, 1).permute(1, 2, 0, 3, 4)


def overlay(pieces: Tensor, window: Tensor, shape: Shape, stride: int) -> Tensor:
    """An image from (N, 3, side, side) patches, one for every `stride`-th pixel each way.
    Where they overlap they are averaged, with `window` as the weights."""
    weighted = torch.cat([pieces, torch.ones_like(pieces[:, :1])], dim=1) * window
    side = len(window)
    total = F.fold(weighted.flatten(1).T, shape, side, padding=side // 2, stride=stride)
    return total[:3] / total[3]


def filter_towards(image: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """Filter an image so that its patches, sampled in `ours`, get the statistics of `theirs`: their
    colours, and their sharpness at every small scale and in every direction."""
    matrix, offset = transport(ours.flatten(1), theirs.flatten(1), floor=1e-5)
    side = ours.shape[-1]
    centre = slice(side * side // 2, None, side * side)
    kernel, padding = matrix[:, centre].T.reshape(3, 3, side, side), (side // 2,) * 4
    return F.conv2d(F.pad(image, padding, mode="replicate"), kernel, offset[centre].clone())
