"""Colour-guided attention: each place takes its paint from the painting's nearest colours.

The pocket model's queries know little but light and dark, so left alone a face takes the painting's
brightest colour, be it blue. We add -|g - h|^2 / 2 to the score of a query of colour g and a key of
colour h. The softmax cancels the term in |g|^2, and what is left is (g, 1) . (h, -|h|^2 / 2).
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.hooks import Layer, attend, per_token
from stylelab.ops.lab import to_lab
from stylelab.ops.resize import shape_of, within
from stylelab.ops.statistics import as_maps
from stylelab.soyo import adain
from stylelab.soyo.attention import Blend

LIGHTNESS_WIDTH, CHROMA_WIDTH = 11, 4.2  # In CIELAB: one standard deviation, when `match` is 1.
KNEE = 30  # Chroma is compressed above this, so that pale skin is nearer to ochre than to blue.
CHROMA_KEPT = 20  # The compression leaves this chroma as it is.
CAST_REMOVED = 1 / 8  # Of a picture's mean chroma, so that a blue painting still lends much blue.
EXTRA = 8  # Channels added to each head. Four are used, and a card's kernels want eights.
LOCAL_MEAN = 0.4  # How far AdaIN's mean becomes that of like colours. More would flatten a face.
PALETTE_SIDE = 16  # Of the grid of means that stands for a picture there.


def colours(images: Tensor, match: float) -> Tensor:
    """Each pixel's colour, in units of the difference that `match` tolerates."""
    lightness, chroma = to_lab(images).split([1, 2], dim=1)
    chroma = chroma * (KNEE + CHROMA_KEPT) / (KNEE + torch.hypot(*chroma.split(1, dim=1)))
    chroma = chroma - CAST_REMOVED * chroma.mean((2, 3), keepdim=True)
    centred = lightness - 50  # Half precision is finest near zero.
    return match * torch.cat([centred / LIGHTNESS_WIDTH, chroma / CHROMA_WIDTH], dim=1)


def with_colours(q: Tensor, k: Tensor, v: Tensor, g: Tensor, h: Tensor) -> tuple[Tensor, ...]:
    """Widen Q, K and V so that plain attention adds the colours' term to its scores."""

    def widened(x: Tensor, *parts: Tensor) -> Tensor:
        extra = torch.cat(parts, dim=-1).to(x).expand(*x.shape[:-1], -1)
        return torch.cat([x, F.pad(extra, (0, EXTRA - extra.shape[-1]))], dim=-1)

    width = q.shape[-1]
    q = widened(q / width**0.5, g, torch.ones_like(g[..., :1]))
    k = widened(k, h, -h.square().sum(-1, keepdim=True) / 2)
    return q * (width + EXTRA) ** 0.5, k, F.pad(v, (0, EXTRA))  # `attend` divides by that root.


def mean_of_like(g: Tensor, h: Tensor, z: Tensor) -> Tensor:
    """At each place of the colours `g`, the mean of `z` over the places whose `h` is alike."""
    grid = within(shape_of(z), PALETTE_SIDE)
    h, v = (per_token(F.adaptive_avg_pool2d(x, grid)) for x in (h, z))
    q = v.new_zeros(max(len(g), len(z)), 1, g[0, 0].numel(), v.shape[-1])
    means = attend(*with_colours(q, torch.zeros_like(v), v, per_token(g), h))
    return means[:, 0, :, :-EXTRA].mT.unflatten(2, shape_of(g))


@dataclass
class Guide:
    """A blend and an AdaIN for `stylise`. The pictures are `colours`, one to a latent."""

    frames: Tensor
    paintings: Tensor
    match: float
    unguided: Blend
    keys: int | None = None  # The most of a painting's tokens, at random: each has many like it.

    def blend(self, q: Tensor, styles: Layer, weights: Tensor) -> Tensor:
        count, rng = styles.tokens.shape[1], torch.Generator().manual_seed(0)
        picked = torch.randperm(count, generator=rng, device="cpu")[: self.keys].to(q.device)
        g = per_token(self.frames, q.shape[2])
        h = per_token(self.paintings, count)[:, :, picked]
        some = replace(styles, tokens=styles.tokens[:, picked])
        q, some.k, some.v = with_colours(q, some.k, some.v, g, h)
        return self.unguided(q, some, weights)[..., :-EXTRA]

    def adain(self, z: Tensor, styles: Tensor, weights: Tensor) -> Tensor:
        """Dual AdaIN, whose mean each colour then corrects for itself."""
        z, g = adain.dual_adain(z, styles, weights), self.frames
        change, shares = -mean_of_like(g, g, z), as_maps(weights).split(1, dim=1)
        for share, h, style in zip(shares, self.paintings, styles, strict=True):
            change += share * mean_of_like(g, h[None], style[None])
        return z + LOCAL_MEAN * min(1, 2 * self.match) * change
