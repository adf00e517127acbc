"""Means and spreads: of channels, of neighbourhoods, and of sets of colours or patches."""

import torch
from torch import Tensor

from stylelab.ops.resize import blur

ENOUGH = 65_537  # Rows from which a mean or a covariance is as good as exact.
TINY = 1e-12  # Added under a square root, so that a flat channel still has a gradient.
LEAST_EIGENVALUE = 1e-18  # Rounding can leave a covariance's smallest a little below zero.
LUMA = (0.299, 0.587, 0.114)  # How bright red, green and blue look.


def luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=-3)
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue


def channel_statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation over the picture, in float32."""
    mean = x.float().mean((-2, -1), keepdim=True)
    variance = (x - mean).square().mean((-2, -1), keepdim=True)
    return mean, (variance + TINY).sqrt()


def mix(weights: Tensor, per_style: Tensor) -> Tensor:
    """Each frame's blend of the styles. With two, a row of `weights` is (1 - alpha, alpha).
    Weights of (frames, styles, H, W) give each place a blend of its own."""
    if weights.ndim == 4:
        return (weights[:, :, None].to(per_style) * per_style).sum(1)
    return torch.tensordot(weights.to(per_style), per_style, dims=1)


def as_maps(weights: Tensor) -> Tensor:
    return weights if weights.ndim == 4 else weights[:, :, None, None]


def plainness(grey: Tensor, contrast: float, width: float, reach: float) -> Tensor:
    """1 in a clear sky, falling to 0 where changes finer than `width` pixels, averaged over
    `reach` pixels, exceed `contrast`."""
    detail = grey - blur(grey, width)
    variance = blur(detail.square(), reach)
    return (-variance / contrast**2).exp()


def subsample(rows: Tensor, count: int = ENOUGH) -> Tensor:
    """At least about `count` evenly spaced rows."""
    stride = len(rows) // count
    if stride % 2 == 0:  # An even stride could read the same few columns of an image.
        stride += 1
    return rows[::stride]


def covariance(rows: Tensor) -> Tensor:
    """The rows' covariance, in float64 on the CPU, where its eigenvectors are found reliably."""
    return rows.T.cov(correction=0).cpu().double()


def matrix_power(symmetric: Tensor, power: float) -> Tensor:
    values, vectors = torch.linalg.eigh(symmetric)
    powers = values.clamp_min(LEAST_EIGENVALUE) ** power
    return (vectors * powers) @ vectors.T


def transport(points: Tensor, targets: Tensor, floor: float = 1e-4) -> tuple[Tensor, Tensor]:
    """The affine map (matrix, offset) that gives rows the targets' mean and covariance
    while moving them least: A^-1/2 (A^1/2 B A^1/2)^1/2 A^-1/2, for covariances A and B.

    `floor` is added to both variances, so that noise in a flat direction is not blown up.
    """
    ours, theirs = subsample(points), subsample(targets)
    ridge = floor * torch.eye(points.shape[1], dtype=torch.float64, device="cpu")
    root = matrix_power(covariance(ours) + ridge, 0.5)
    inverse_root = root.inverse()
    middle = matrix_power(root @ (covariance(theirs) + ridge) @ root, 0.5)
    matrix = (inverse_root @ middle @ inverse_root).to(points)
    offset = theirs.mean(0) - ours.mean(0) @ matrix
    return matrix, offset
