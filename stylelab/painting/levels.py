"""Black and white points: stretch a dim or hazy photo's, and give a drawn result its drawing's."""

import torch
from torch import Tensor

from stylelab.ops.statistics import luma, subsample

CLIPPED = 0.003  # The share of a photo that lies beyond each point. A small subject must not.
OUTLYING = 0.02  # The same for a drawing and a result.
MOST_GAIN = 8  # More would only enlarge the noise.
GAMMA = 0.7  # Opens the shadows, where dark skin would otherwise be painted as black hair is.
TINY = 1e-6


def extremes(images: Tensor, beyond: float = OUTLYING) -> Tensor:
    """Each image's black and white points, as (N, 2, 1, 1)."""
    values = subsample(images.flatten(1).T)
    return values.quantile(values.new_tensor([beyond, 1 - beyond]), dim=0).T[..., None, None]


def auto_levels(images: Tensor) -> Tensor:
    """Stretch all channels alike to fill [0, 1], about the grey that this leaves as it is."""
    black, white = extremes(images, CLIPPED).split(1, dim=1)
    pivot = (black + TINY) / (black + 1 - white + 2 * TINY)
    gain = 1 / (white - black).clamp_min(1 / MOST_GAIN)
    return torch.lerp(pivot, images, gain).clamp_(0, 1) ** GAMMA


def with_range(images: Tensor, wanted: Tensor) -> Tensor:
    """Widen the range of brightness to the `wanted` extremes, which averaging has dulled."""
    grey = luma(images)
    black, white = extremes(grey).split(1, dim=1)
    darker, lighter = black.minimum(wanted[:, :1]), white.maximum(wanted[:, 1:])
    place = (grey - black) / (white - black).clamp_min(1 / MOST_GAIN)
    return images + torch.lerp(darker - black, lighter - white, place)
