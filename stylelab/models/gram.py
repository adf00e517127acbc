"""Gram matrices of VGG16's features, which stand for a picture's style (Gatys et al.)."""

from typing import Any

import torch
from torch import Tensor
from torch.linalg import matrix_norm as norm

from stylelab.models.features import vgg_features

TINY = 1e-12  # A black painting's Gram matrix can be zero.


def gram(features: Tensor) -> Tensor:
    """G = F F^T / HW: how strongly each pair of channels fires together.

    Plainly, with `f = features.flatten(-2)`, this is `f @ f.mT / f.shape[-1]`.
    """
    places = features.movedim(-3, -1).flatten(-3, -2)  # F^T, which channels-last gives for free.
    return OwnProduct.apply(places).float() / places.shape[-2]


class OwnProduct(torch.autograd.Function):
    """X^T X, whose gradient is X (g + g^T). Autograd would differentiate each factor apart, and
    add the two across different memory layouts."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.mT @ x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        [x] = ctx.saved_tensors
        return x.to(gradient) @ (gradient + gradient.mT)


def grams(images: Tensor) -> list[Tensor]:
    return [gram(features) for features in vgg_features(images)]


def gram_distance(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    """The mean over layers of |G - G_style| / |G_style|, for each image, from their `grams`."""
    by_layer = [norm(a - b) / (norm(b) + TINY) for a, b in zip(ours, theirs, strict=True)]
    return torch.stack(by_layer).mean(0)
