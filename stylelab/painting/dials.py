"""Dials that SOYO does not have: StyleID's gamma and temperature, strength and output blending."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.models.hooks import Layer, Policy, attend, own_frame
from stylelab.options import PAPER, Recipe
from stylelab.soyo.adain import modulation
from stylelab.soyo.attention import blend_keys, recall_all
from stylelab.soyo.ddim import Adjustment, Inversion


def queries(layer: Layer, content: Inversion, gamma: float) -> Tensor:
    """gamma Q_content + (1 - gamma) Q. The projection is linear, so the tokens are mixed."""
    if gamma == 0:  # Then the content need not have been recorded.
        return layer.q
    tokens = torch.lerp(layer.tokens, content.recall(layer).tokens, gamma)
    return replace(layer, tokens=tokens).q


def blend_outputs(q: Tensor, styles: Layer, weights: Tensor) -> Tensor:
    """Attend to each painting whole, then blend. Eq. 4 averages unrelated places instead."""
    output = torch.zeros_like(q)
    for weight, k, v in zip(weights.T.to(q), styles.k, styles.v, strict=True):
        output += weight[:, None, None, None] * attend(q, k[None], v[None])
    return output


BLENDS = {"keys": blend_keys, "outputs": blend_outputs}


def dialled_injection(
    content: Inversion, styles: Sequence[Inversion], weights: Tensor, recipe: Recipe
) -> Policy:
    """With the paper's recipe, this is `soyo.attention.injection`."""

    def inject(layer: Layer) -> Tensor:
        # Longer queries make larger logits, and so sharper attention.
        q = recipe.temperature * queries(layer, content, recipe.gamma)
        styled = BLENDS[recipe.blend](q, recall_all(styles, layer), weights)
        if recipe.strength == PAPER.strength:  # Spare the layer's own attention.
            return styled
        return torch.lerp(own_frame(layer), styled, recipe.strength / PAPER.strength)

    return inject


def dialled_modulation(styles: Sequence[Inversion], weights: Tensor, recipe: Recipe) -> Adjustment:
    """Below the paper's strength, the latent goes only part of the way to AdaIN's."""
    in_full = modulation(styles, weights, recipe.adain_until)
    share = min(1, recipe.strength / PAPER.strength)
    return lambda z, t: torch.lerp(z, in_full(z, t), share)
