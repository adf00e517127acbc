"""Section 3.2: who attends to what. A policy computes one self-attention layer's output.

`attend` is eq. 2: softmax(Q K^T / sqrt(d)) V.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.models.hooks import Layer, Policy, attend, own_frame
from stylelab.ops.statistics import mix
from stylelab.soyo.ddim import Inversion


def with_neighbours(x: Tensor) -> Tensor:
    """[x^(i-1), x^i, x^(i+1)] along the tokens; the first and last frames stand in for their own
    missing neighbour."""
    before = torch.cat([x[:1], x[:-1]])
    after = torch.cat([x[1:], x[-1:]])
    return torch.cat([before, x, after], dim=2)


def cross_frame(layer: Layer) -> Tensor:
    if len(layer.tokens) == 1:  # Three copies of the same keys give the same average.
        return own_frame(layer)
    return attend(layer.q, with_neighbours(layer.k), with_neighbours(layer.v))  # eq. 3


def recall_all(styles: Sequence[Inversion], layer: Layer) -> Layer:
    """The layer as each style's inversion met it, with the styles as its batch."""
    return replace(layer, tokens=torch.cat([style.recall(layer).tokens for style in styles]))


def blend_keys(q: Tensor, styles: Layer, weights: Tensor) -> Tensor:
    k = mix(weights, styles.k)  # eq. 4
    v = mix(weights, styles.v)
    return attend(q, k, v)  # eq. 5


def injection(content: Inversion, styles: Sequence[Inversion], weights: Tensor) -> Policy:
    """The content asks the questions, and the styles give the answers."""

    def inject(layer: Layer) -> Tensor:
        return blend_keys(content.recall(layer).q, recall_all(styles, layer), weights)

    return inject
