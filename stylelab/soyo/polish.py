"""A few gradient steps on each finished frame, judged by the pocket VGG: towards the paintings'
Gram matrices, and back towards the source's shapes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stylelab.features import gram, relative_distance
from stylelab.media.pixels import blur, local_mean
from stylelab.pocket.vgg import pocket_vgg, squared_distance
from stylelab.runtime import mixed_precision
from stylelab.soyo.adain import mix

RATE, MOMENTUM = 0.065, 0.6
LAYER_WEIGHTS = (0.15, 0.3, 0.6)
CONTENT_WEIGHT = 7.0
PLAIN = 0.15  # Below this share of the frame's mean contrast, steps fade out.


def local_contrast(frame: Tensor) -> Tensor:
    return local_mean((frame - local_mean(frame, 5)).square().mean(0, keepdim=True), 7).sqrt()


def direction(gradient: Tensor, palette: Tensor, contrast: Tensor) -> Tensor:
    """The gradient as a painter would follow it: in broad marks, in the painting's colours, and
    most where the frame is busy."""
    broad = 0.3 * gradient + 0.7 * local_mean(gradient, 3) + 4 * blur(gradient, 4)
    step = (contrast + 0.002) * torch.einsum("dc,chw->dhw", palette, broad)
    step = 2 * (step / (2 * step.square().mean().sqrt() + 1e-20)).tanh()
    # In a clear sky the gradient is only magnified rounding noise, and would shimmer.
    plain = PLAIN * contrast.mean() + 0.002
    return step * contrast**2 / (contrast**2 + plain**2)


def polish(
    frames: Tensor,
    sources: Tensor,
    paintings: Sequence[Tensor],
    weights: Tensor,
    steps: int,
    strength: float = 0.5,
) -> Tensor:
    """Each frame alone, so that the result does not depend on the window."""
    network, styles = pocket_vgg(frames.device), torch.stack([*paintings])
    with mixed_precision(frames.device):
        grams = [gram(f) for f in network.features(network(styles))]
    palettes = torch.stack([x.flatten(1).cov(correction=0) for x in styles])

    def loss(frame: Tensor, wanted: list[Tensor], layout: Tensor) -> Tensor:
        with mixed_precision(frame.device):
            hidden = network(frame)
            ours, places = [gram(f) for f in network.features(hidden)], network.places(hidden)
        layers = zip(LAYER_WEIGHTS, map(relative_distance, ours, wanted), strict=True)
        style = sum(weight * distance for weight, distance in layers)
        return strength * style + (1 - strength) * CONTENT_WEIGHT * squared_distance(places, layout)

    def one(frame: Tensor, source: Tensor, weight: Tensor) -> Tensor:
        with mixed_precision(frame.device):
            layout = network.places(network(source))
        wanted, palette = [mix(weight, g) for g in grams], mix(weight, palettes)
        rate = RATE * min(1, 2 * strength) * palette.diag().mean().sqrt()
        contrast, velocity = local_contrast(frame), torch.zeros_like(frame)
        for step in range(steps):
            with torch.enable_grad():
                frame = frame.detach().requires_grad_()
                [gradient] = torch.autograd.grad(loss(frame, wanted, layout), frame)
            velocity = MOMENTUM * velocity + direction(gradient, palette, contrast)
            frame = (frame.detach() - rate * (1 - step / steps) * velocity).clamp(0, 1)
        return frame

    return torch.stack([*map(one, frames, sources.expand_as(frames), weights)])
