"""Give an image another's second-order statistics, of colours or of whole patches."""

import torch
import torch.nn.functional as F
from torch import Tensor


def some(rows: Tensor, count: int = 65_537) -> Tensor:
    """Enough evenly spaced rows to estimate a statistic. An odd stride avoids reading columns."""
    return rows[:: len(rows) // count | 1]


def matrix_power(symmetric: Tensor, power: float) -> Tensor:
    values, vectors = torch.linalg.eigh(symmetric)
    return vectors * values.clamp_min(1e-18) ** power @ vectors.T


def transport(points: Tensor, targets: Tensor, floor: float = 1e-4) -> tuple[Tensor, Tensor]:
    """The affine map (matrix, offset) that gives rows the targets' mean and covariance
    while moving them least.

    `floor` is added to both variances, so that noise in a flat direction is not blown up.
    """
    ours, theirs = some(points), some(targets)
    ridge = floor * torch.eye(points.shape[1], dtype=torch.float64, device="cpu")
    a, b = (x.T.cov(correction=0).cpu().double() + ridge for x in (ours, theirs))
    inverse = (root := matrix_power(a, 0.5)).inverse()
    matrix = (inverse @ matrix_power(root @ b @ root, 0.5) @ inverse).to(points)
    return matrix, theirs.mean(0) - ours.mean(0) @ matrix


def patches(image: Tensor, side: int) -> Tensor:
    """A view of the patch around every pixel: (H, W, 3, side, side), for an odd side."""
    padded = F.pad(image, (side // 2,) * 4, mode="replicate")
    return padded.unfold(1, side, 1).unfold(2, side, 1).permute(1, 2, 0, 3, 4)


def filter_towards(image: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """Filter an image so that its patches, sampled in `ours`, get the statistics of `theirs`: their
    colours, and their sharpness at every small scale and in every direction."""
    matrix, offset = transport(ours.flatten(1), theirs.flatten(1), floor=1e-5)
    side = ours.shape[-1]
    centre = slice(side * side // 2, None, side * side)
    kernel, padding = matrix[:, centre].T.reshape(3, 3, side, side), (side // 2,) * 4
    return F.conv2d(F.pad(image, padding, mode="replicate"), kernel, offset[centre].clone())
