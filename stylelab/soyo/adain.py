"""Section 3.3: dual-style AdaIN gives a latent the styles' blended mean and deviation."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from stylelab.ops.statistics import channel_statistics, mix
from stylelab.options import PAPER
from stylelab.soyo.ddim import Adjustment, Inversion

EPSILON = 1e-5  # Keeps a flat channel from being divided by zero.


def adain(z: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    own_mean, own_std = channel_statistics(z)
    return std * (z - own_mean) / (own_std + EPSILON) + mean  # eq. 8


def dual_adain(z: Tensor, styles: Tensor, weights: Tensor) -> Tensor:
    """AdaIN to the styles' blended statistics. Alpha weighs style 1, as in the paper's text."""
    means, stds = channel_statistics(styles)
    mean = mix(weights, means)  # eq. 6
    std = mix(weights, stds)  # eq. 7
    return adain(z, mean, std)


def modulation(
    styles: Sequence[Inversion],
    weights: Tensor,
    until: float = PAPER.adain_until,
    share: float = 1,
    match: Callable | None = None,
) -> Adjustment:
    """Dual AdaIN, or `match`, by `share`, on the way down to timestep `until`: the paper's t_A."""

    def modulate(z: Tensor, t: int) -> Tensor:
        if t < until:
            return z
        latents = torch.cat([style.latents[t] for style in styles])
        return z.lerp((match or dual_adain)(z, latents, weights), share)

    return modulate
