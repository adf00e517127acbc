"""Add noise for strokes to grow from, and remove the latents' grid: a blank area needs both."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from stylelab.ops.resize import Shape, blur, local_mean, resize, shape_of

CELLS = (4, 8)  # Pixels a side of the noise's two layers: a latent and a token of the pocket model.
FAINT = 0.08  # A step larger than this is a real edge, and no part of a grid.
REPEATS = 6  # A pattern is a grid if it lasts for this many latents.


def grain(shape: Shape, generator: Generator | None = None) -> Tensor:
    """Grey noise, (1, H, W). It is drawn on the CPU, so a seed means the same on every device."""
    total = torch.zeros(1, *shape, device="cpu")
    for cell in CELLS:
        rows, columns = ((side + cell - 1) // cell for side in shape)
        noise = torch.randn(1, rows, columns, generator=generator, device="cpu")
        total += resize(noise, shape)
    return total


def without_grid(frames: Tensor, period: int) -> Tensor:
    """Remove what repeats every `period` pixels, as the same latent does when it is tiled."""
    height, width = shape_of(frames)
    padded = F.pad(frames, (0, -width % period, 0, -height % period), "replicate")
    detail = (padded - local_mean(padded, period + 1)).clamp(-FAINT, FAINT)
    by_place_in_cell = blur(F.pixel_unshuffle(detail, period), REPEATS).unflatten(1, (3, -1))
    grid = by_place_in_cell - by_place_in_cell.mean(2, keepdim=True)
    return frames - F.pixel_shuffle(grid.flatten(1, 2), period)[..., :height, :width]
