"""Move a photo's colours towards a painting's, and find the painting's pixel nearest a colour."""

import torch
from torch import Tensor

from stylelab.ops.resize import shape_of
from stylelab.ops.statistics import transport

# An orthonormal basis: brightness, red against blue, green against magenta.
OPPONENT = ((0.57735, 0.57735, 0.57735), (0.70711, 0, -0.70711), (-0.40825, 0.8165, -0.40825))
CELLS = 64
BLOCK = 2**17  # Pixels handled at a time, so that a large photo is worked on in the cache.


def pixels(image: Tensor) -> Tensor:
    return image.flatten(1).T


def recolour(content: Tensor, style: Tensor) -> Tensor:
    matrix, offset = transport(pixels(content), pixels(style))
    return torch.addmm(offset[:, None], matrix.T, content.flatten(1)).view(content.shape)


def nearest(queries: Tensor, keys: Tensor, bias: Tensor | float = 0) -> Tensor:
    """For each query row, the index of the key row with the least squared distance plus `bias`."""
    offset, group = -(keys.square().sum(1) + bias) / 2, 64
    spare = -len(keys) % group
    keys = torch.cat([keys, keys.new_zeros(spare, keys.shape[1])])
    offset = torch.cat([offset, offset.new_full((spare,), -torch.inf)])
    found = []
    for block in queries.split(128 if queries.is_cpu else 16_384):  # A block fits the cache.
        scores = torch.addmm(offset, block, keys.T).view(len(block), group, -1)
        # amax is vectorised on a CPU and argmax is not, so find the best column and then its row.
        column = scores.amax(1).argmax(1)
        row = scores[torch.arange(len(block), device=block.device), :, column].argmax(1)
        found.append(row * scores.shape[2] + column)
    return torch.cat(found)


def colour_cells(colours: Tensor) -> Tensor:
    levels = ((block * CELLS).clamp_(0, CELLS - 1).int().T for block in colours.split(BLOCK))
    return torch.cat([((red * CELLS + green) * CELLS + blue).long() for red, green, blue in levels])


def snap(image: Tensor, style: Tensor) -> Tensor:
    """For each pixel, the flat index of a style pixel of nearly its colour: (H, W)."""
    palette, wanted = pixels(style), pixels(image)
    index = torch.arange(len(palette), device=style.device)
    owner = index.new_full((CELLS**3,), -1).scatter_reduce(0, colour_cells(palette), index, "amax")
    cells = colour_cells(wanted)
    empty = (torch.bincount(cells, minlength=CELLS**3).bool() & (owner < 0)).nonzero()[:, 0]
    if len(empty):
        centres = (torch.stack(torch.unravel_index(empty, (CELLS,) * 3), 1) + 0.5) / CELLS
        known = owner[owner >= 0]
        owner[empty] = known[nearest(centres, palette[known])]
    return owner[cells].view(shape_of(image))
