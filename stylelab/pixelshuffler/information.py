"""Differentiable mutual information between two images (the paper's section 3.3)."""

import torch
from torch import Tensor

BINS = 23
LEVELS = 256


def parzen_window(values: Tensor, bins: int = BINS) -> Tensor:
    """Each value's soft membership of each bin: Gaussians half a bin wide, summing to one."""
    centres, sigma = torch.linspace(0, 1, bins, device=values.device), 0.5 / (bins - 1)
    return (-0.5 * ((values[..., None] - centres) / sigma) ** 2).softmax(-1)


def fine_histogram(a: Tensor, b: Tensor) -> Tensor:
    """A 256 x 256 histogram in which each pair is shared linearly among its four nearest cells."""
    a, b = (x.flatten().float().clamp(0, 1) * (LEVELS - 1) for x in (a, b))
    row, column = (x.detach().floor().clamp_(max=LEVELS - 2) for x in (a, b))
    cell, down, right = row.mul(LEVELS).add_(column).long(), a - row, b - column

    def total(weights: Tensor) -> Tensor:
        return a.new_zeros(LEVELS**2).scatter_add(0, cell, weights).view(LEVELS, LEVELS)

    # The four shares are sums of 1, down, right and their product, so combine them on the table.
    count, d, r, dr = map(total, (a.new_ones(1).expand_as(a), down, right, down * right))
    shares = (count - d - r + dr) + (d - dr).roll(1, 0) + (r - dr).roll(1, 1)
    return (shares + dr.roll((1, 1), (0, 1))) / len(a)


def joint_distribution(a: Tensor, b: Tensor, bins: int = BINS) -> Tensor:
    """p(a, b). The window is applied to 256 histogram levels, not to every pixel."""
    window = parzen_window(torch.linspace(0, 1, LEVELS, device=a.device), bins)
    return window.T @ fine_histogram(a, b) @ window


def mutual_information(a: Tensor, b: Tensor, bins: int = BINS) -> Tensor:
    """I(a; b) in nats, for tensors of one shape in [0, 1], with all channels pooled."""
    if a.shape != b.shape:
        raise ValueError(f"the images must have one shape, not {tuple(a.shape)}, {tuple(b.shape)}")
    joint, tiny = joint_distribution(a, b, bins), 1e-7
    independent = joint.sum(1, keepdim=True) * joint.sum(0, keepdim=True)
    return (joint * ((joint + tiny) / (independent + tiny) + tiny).log()).sum()
