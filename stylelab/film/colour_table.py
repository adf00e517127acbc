"""What a painting did to each colour of its source, as a table that can recolour other frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.ops.statistics import subsample

LEVELS = 12  # Of each channel.
SAMPLE = 16_384  # Pixels from which the table is filled.
SPREAD = 0.7  # Levels. A pixel counts this far around its own colour.


def memberships(values: Tensor) -> Tensor:
    """Each pixel's weight at each level. With long tails, a new colour takes its nearest."""
    distances = values[:, None] * (LEVELS - 1) - torch.arange(LEVELS, device=values.device)
    return (1 + (distances / SPREAD).square()) ** -3


def colour_table(source: Tensor, painted: Tensor) -> Tensor:
    """(3, blue, green, red): the mean painted colour of the pixels near each source colour."""
    pixels = subsample(torch.cat([source, painted]).flatten(1).T, SAMPLE)
    red, green, blue = (memberships(values) for values in pixels[:, :3].T)
    paint = F.pad(pixels[:, 3:], (0, 1), value=1)  # A fourth channel sums the weights.
    by_blue = paint[:, :, None] * blue[:, None]
    by_green_and_red = green[:, :, None] * red[:, None]
    totals = torch.tensordot(by_blue, by_green_and_red, dims=([0], [0]))
    return totals[:3] / totals[3]


def looked_up(table: Tensor, image: Tensor) -> Tensor:
    places = (2 * image - 1).permute(1, 2, 0)[None, None]
    return F.grid_sample(table[None], places, padding_mode="border", align_corners=True)[0, :, 0]
