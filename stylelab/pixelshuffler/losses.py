"""Section 3.6: the three losses of Table 1. As in the authors' code, second terms ramp up."""

from collections.abc import Callable
from functools import partial

from torch import Tensor
from torch.linalg import vector_norm

from stylelab.models.features import lpips, vgg_features
from stylelab.ops.statistics import channel_statistics
from stylelab.pixelshuffler.information import mutual_information
from stylelab.runtime import mixed_precision

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # (image, content, style) to a scalar
Ramp = Tensor | float  # The fraction of the run that is done.
RampedLoss = Callable[[Tensor, Ramp], Tensor]  # (image, ramp) to a scalar

STYLE_WEIGHT = 0.001  # Of the style term at the end of the run, as in the authors' code.


def mi(content: Tensor, style: Tensor) -> RampedLoss:
    return lambda image, ramp: -mutual_information(content, image)  # L_MI, section 3.3


def mi_and_lpips(content: Tensor, style: Tensor, net: str = "vgg") -> RampedLoss:
    def loss(image: Tensor, ramp: Ramp) -> Tensor:
        with mixed_precision(image.device):
            distance = lpips(image, content, net)[0]
        return -mutual_information(content, image) + ramp * distance

    return loss


def texture_statistics(image: Tensor) -> tuple[Tensor, Tensor]:
    with mixed_precision(image.device):
        [features] = vgg_features(image, ["3_3"])
        return channel_statistics(features)


def mi_and_style(content: Tensor, style: Tensor) -> RampedLoss:
    style_mean, style_std = texture_statistics(style)

    def loss(image: Tensor, ramp: Ramp) -> Tensor:
        mean, std = texture_statistics(image)
        distance = vector_norm(mean - style_mean) + vector_norm(std - style_std)
        return -mutual_information(content, image) + ramp * STYLE_WEIGHT * distance

    return loss


LOSSES: dict[str, Callable[[Tensor, Tensor], RampedLoss]] = {
    "mi": mi,
    "mi+lpips": mi_and_lpips,
    "mi+lpips-alex": partial(mi_and_lpips, net="alex"),  # The authors' trunk, for the benchmark.
    "mi+style": mi_and_style,
}


def objective(loss: str | Loss, content: Tensor, style: Tensor) -> RampedLoss:
    """Bind a loss, named or the caller's own, to its two images."""
    if callable(loss):
        return lambda image, ramp: loss(image, content, style)
    return LOSSES[loss](content, style)
