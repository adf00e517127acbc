"""Section 3.2: who attends to what. A policy computes one self-attention layer's output.

`attend` is eq. 2: softmax(Q K^T / sqrt(d)) V.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.models.hooks import Layer, Policy, attend, own_frame, per_token
from stylelab.ops.statistics import as_maps, mix
from stylelab.soyo.ddim import Inversion

Blend = Callable[[Tensor, Layer, Tensor], Tensor]  # From queries, styles and weights to an output.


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


def shares_of(weights: Tensor, q: Tensor) -> Tensor:
    """For each style, the factor by which to multiply an output for these queries."""
    return per_token(as_maps(weights), q.shape[2]).movedim(3, 0)[..., None].to(q)


def blend_outputs(q: Tensor, styles: Layer, weights: Tensor) -> Tensor:
    """Our alternative to eq. 4, which averages unrelated places: attend first, and then blend."""
    output = torch.zeros_like(q)
    for share, k, v in zip(shares_of(weights, q), styles.k, styles.v, strict=True):
        output += share * attend(q, k[None], v[None])
    return output


BLENDS = {"keys": blend_keys, "outputs": blend_outputs}


def injection(
    content: Inversion,
    styles: Sequence[Inversion],
    weights: Tensor,
    blend: Blend = blend_keys,
    gamma: float = 1,
    temperature: float = 1,
    share: float = 1,
    own: Policy = own_frame,
    policy: Policy | None = None,
) -> Policy:
    """Attend with the content's queries to the styles' keys and values. The defaults are SOYO's.

    From StyleID, `gamma` is the content's part in the queries, and `temperature` multiplies the
    logits. `share` is the styles' part in the output; the rest is the layer's `own` attention.
    A `policy` takes the place of `blend`, and finds the styles and their weights on its layer.
    """

    def inject(layer: Layer) -> Tensor:
        tokens = layer.tokens
        if gamma:  # Q is linear in the tokens, so mixing them mixes the queries.
            tokens = tokens.lerp(content.recall(layer).tokens, gamma)
        asking, recalled = replace(layer, tokens=tokens), recall_all(styles, layer)
        if policy:
            styled = policy(replace(asking, styles=recalled, weights=shares_of(weights, asking.q)))
        else:
            styled = blend(temperature * asking.q, recalled, weights)
        return styled if share == 1 else own(layer).lerp(styled, share)

    return inject
