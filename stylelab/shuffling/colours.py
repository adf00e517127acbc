"""Move a photo's colours towards a painting's, and find the painting's pixel nearest a colour."""

import torch
from torch import Tensor

from stylelab.ops.resize import shape_of
from stylelab.ops.statistics import transport

CELLS = 64  # Levels of each channel in the table of colours.
BLOCK = 2**17  # Pixels handled at a time, so that a large photo is worked on in the cache.
CPU_QUERIES, GPU_QUERIES = 128, 16_384  # Queries scored at a time, for the same reason.


def pixels(image: Tensor) -> Tensor:
    return image.flatten(1).T


def recolour(content: Tensor, style: Tensor) -> Tensor:
    matrix, offset = transport(pixels(content), pixels(style))
    return torch.addmm(offset[:, None], matrix.T, content.flatten(1)).view(content.shape)


def nearest(queries: Tensor, keys: Tensor, bias: Tensor | float = 0) -> Tensor:
    """For each query row, the index of the key row with the least squared distance plus `bias`.

    |q - k|^2 is least where q.k - |k|^2 / 2 is greatest, and that is one matrix product.
    """
    offset = -(keys.square().sum(1) + bias) / 2
    blocks = queries.split(CPU_QUERIES if queries.is_cpu else GPU_QUERIES)
    return torch.cat([torch.addmm(offset, block, keys.T).max(1).indices for block in blocks])


def colour_cells(colours: Tensor) -> Tensor:
    """For each colour, the flat index of its cell in a CELLS x CELLS x CELLS table."""
    cells = []
    for block in colours.split(BLOCK):
        red, green, blue = (block * CELLS).clamp_(0, CELLS - 1).int().T
        cells.append(((red * CELLS + green) * CELLS + blue).long())
    return torch.cat(cells)


def snap(image: Tensor, style: Tensor) -> Tensor:
    """For each pixel, the flat index of a style pixel of nearly its colour: (H, W)."""
    palette = pixels(style)
    index = torch.arange(len(palette), device=style.device)
    nobody = index.new_full((CELLS**3,), -1)
    owner = nobody.scatter_reduce(0, colour_cells(palette), index, "amax")
    wanted = colour_cells(pixels(image))
    is_wanted = torch.bincount(wanted, minlength=CELLS**3).bool()
    missing = (is_wanted & (owner < 0)).nonzero()[:, 0]
    if len(missing):
        levels = torch.stack(torch.unravel_index(missing, (CELLS,) * 3), dim=1)
        centres = (levels + 0.5) / CELLS
        known = owner[owner >= 0]
        owner[missing] = known[nearest(centres, palette[known])]
    return owner[wanted].view(shape_of(image))
