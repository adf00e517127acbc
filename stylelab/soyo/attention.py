"""Who attends to what (the paper's section 3.2). Each function is a policy for one layer."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.hooks import Layer
from stylelab.soyo.adain import mix


def attend(q: Tensor, k: Tensor, v: Tensor, temperature: float = 1) -> Tensor:
    """softmax(T Q K^T / sqrt(d)) V, eq. 2 with StyleID's temperature, which sharpens above 1."""
    k, v = (x.expand(len(q), -1, -1, -1) for x in (k, v))
    return F.scaled_dot_product_attention(q, k, v, scale=temperature / q.shape[-1] ** 0.5)


def own_frame(layer: Layer) -> Tensor:
    return attend(layer.q, layer.k, layer.v)


def with_neighbours(x: Tensor) -> Tensor:
    """[x^(i-1), x^i, x^(i+1)] along the tokens; the first and last frames stand in for their own
    missing neighbour."""
    padded = torch.cat([x[:1], x, x[-1:]])
    return torch.cat([padded[:-2], x, padded[2:]], dim=2)


def cross_frame(layer: Layer) -> Tensor:
    if len(layer.tokens) == 1:  # Three copies of the same keys give the same average.
        return own_frame(layer)
    return attend(layer.q, with_neighbours(layer.k), with_neighbours(layer.v))  # eq. 3


def blend_keys(q: Tensor, styles: Layer, weights: Tensor, temperature: float) -> Tensor:
    k, v = mix(weights, styles.k), mix(weights, styles.v)  # eq. 4
    return attend(q, k, v, temperature)  # eq. 5


def blend_outputs(q: Tensor, styles: Layer, weights: Tensor, temperature: float) -> Tensor:
    """Attend to each painting whole, then blend. Eq. 4 averages unrelated places instead."""
    output = torch.zeros_like(q)
    for weight, k, v in zip(weights.T.to(q), styles.k, styles.v, strict=True):
        output.addcmul_(weight[:, None, None, None], attend(q, k[None], v[None], temperature))
    return output


BLENDS = {"keys": blend_keys, "outputs": blend_outputs}
