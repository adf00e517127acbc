"""A few gradient steps on the colours wanted, before they are matched to the painting's pixels."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.features import vgg_features
from stylelab.models.gram import gram, gram_distance, grams
from stylelab.ops.statistics import covariance, matrix_power, subsample
from stylelab.options import POLISH_STEPS
from stylelab.pixelshuffler.information import mutual_information
from stylelab.pixelshuffler.losses import Loss, objective
from stylelab.runtime import finite, mixed_precision
from stylelab.shuffling.colours import pixels

RATE = 0.03  # Adam's first step, in deviations of the painting's colours. It falls to nothing.
BETAS = (0.6, 0.99)  # Little momentum, since there are few steps.
EPSILON = 1e-12  # A pixel's gradient is smaller than Adam's usual floor.
MI_WEIGHT = 0.15  # Against 1 each for texture and layout.


def mi_and_gram(content: Tensor, style: Tensor) -> Loss:
    """`mi+style` for free pixels: Gram distance, since they would meet means and deviations with
    noise; MI; and VGG16's two deepest layers, which hold the layout that MI cannot see."""
    with mixed_precision(style.device):
        wanted, layout = grams(style), vgg_features(content)[-2:]

    def loss(image: Tensor, *_: Tensor) -> Tensor:
        with mixed_precision(image.device):
            features = vgg_features(image)
        texture = gram_distance([gram(layer) for layer in features], wanted)[0]
        cosines = [F.cosine_similarity(a, b) for a, b in zip(features[-2:], layout, strict=True)]
        moved = 1 - torch.stack([cosine.float().mean() for cosine in cosines]).mean()
        return texture + moved - MI_WEIGHT * mutual_information(content, image)

    return loss


def polish(
    image: Tensor, content: Tensor, style: Tensor, loss: str | Loss, steps: int = POLISH_STEPS
) -> Iterator[Tensor]:
    """Lower the loss by changing the pixels, and yield the image after each step."""
    if loss == "mi+style":
        loss = mi_and_gram(content, style)
    cost = objective(loss, content, style)
    # Steps follow the painting's own spread of colour, so that a faint drawing gets faint ones.
    spread = matrix_power(covariance(subsample(pixels(style))), 0.5).to(image)
    change = torch.zeros_like(image, requires_grad=True)
    optimiser = torch.optim.Adam([change], betas=BETAS, eps=EPSILON)

    def changed() -> Tensor:
        return (image + torch.einsum("dc,chw->dhw", spread, change)).clamp(0, 1)

    for step in range(steps):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / steps)
        optimiser.zero_grad()
        with torch.enable_grad():
            finite(cost(changed(), 1), "check the loss").backward()
        optimiser.step()
        yield finite(changed().detach(), "check the loss and its gradient")
