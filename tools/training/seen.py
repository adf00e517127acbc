"""Pictures together with what VGG16 sees in a random window on each."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from stylelab.models.features import GRAM_LAYERS, vgg_features
from stylelab.runtime import mixed_precision
from tools.training.views import Corner, window

# Shown the whole picture, VGG16 is satisfied by a model that hides all the style in one corner.
UNSEEN = 32  # How much smaller the window is than the picture, in pixels.
EDGE_BIAS = 8  # A window that would overhang by up to so much lies along the edge instead.


@dataclass(frozen=True)
class Seen:
    images: Tensor
    features: dict[str, Tensor]  # By VGG16 layer.

    def map(self, change: Callable[[Tensor], Tensor]) -> "Seen":
        features = {layer: change(x) for layer, x in self.features.items()}
        return Seen(change(self.images), features)


def random_corners(count: int, rng: Random) -> list[Corner]:
    def offset() -> int:
        return min(max(rng.randint(-EDGE_BIAS, UNSEEN + EDGE_BIAS), 0), UNSEEN)

    return [(offset(), offset()) for _ in range(count)]


def look(images: Tensor, corners: list[Corner]) -> Seen:
    size = images.shape[-1] - UNSEEN
    windows = [window(image, corner, size) for image, corner in zip(images, corners, strict=True)]
    with mixed_precision(images.device):
        features = vgg_features(torch.stack(windows), GRAM_LAYERS)
    return Seen(images, {layer: x.float() for layer, x in zip(GRAM_LAYERS, features, strict=True)})
