"""Hold still what only seems to change, since stylising turns sensor noise into flicker."""

import torch
from torch import Tensor

from stylelab.media.pixels import local_mean

NOISE = 4 / 255


def steadied(frame: Tensor, last: Tensor) -> Tensor:
    """The frame, but with the last one kept wherever the two differ by less than noise."""
    change = local_mean((frame - last).square().mean(0, keepdim=True), 5) / NOISE**2
    return torch.lerp(frame, last, (-change.square()).exp())
