"""Gram matrices of VGG16's features, which stand for a picture's style (Gatys et al.)."""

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
    product = (places.detach().mT @ places).float() / places.shape[-2]
    # The transpose stands for the detached factor's gradient, which saves a matrix product.
    return product + (product - product.detach()).mT


def grams(images: Tensor) -> list[Tensor]:
    return [gram(features) for features in vgg_features(images)]


def gram_distance(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    """The mean over layers of |G - G_style| / |G_style|, for each image, from their `grams`."""
    by_layer = [norm(a - b) / (norm(b) + TINY) for a, b in zip(ours, theirs, strict=True)]
    return torch.stack(by_layer).mean(0)
