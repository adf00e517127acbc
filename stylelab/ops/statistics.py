"""Means and spreads of channels, and giving one set of points the covariance of another."""

import torch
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


def channel_statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation over the picture, in float32."""
    mean = x.float().mean((-2, -1), keepdim=True)
    variance = (x - mean).square().mean((-2, -1), keepdim=True)
    return mean, (variance + 1e-12).sqrt()  # A flat channel must still have a gradient.
