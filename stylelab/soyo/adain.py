"""Dual-style AdaIN (the paper's section 3.3)."""

import torch
from torch import Tensor

from stylelab.ops.statistics import channel_statistics


def mix(weights: Tensor, per_style: Tensor) -> Tensor:
    """Each frame's blend of the styles. With two, a row of `weights` is (1 - alpha, alpha)."""
    return torch.tensordot(weights.to(per_style), per_style, dims=1)


def adain(z: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    own_mean, own_std = channel_statistics(z)
    return std * (z - own_mean) / (own_std + 1e-5) + mean  # eq. 8


def dual_adain(z: Tensor, styles: Tensor, weights: Tensor) -> Tensor:
    means, stds = channel_statistics(styles)
    # Eq. 6 and 7 as printed put alpha on style 0; the text, which we follow, puts it on style 1.
    return adain(z, mix(weights, means), mix(weights, stds))
