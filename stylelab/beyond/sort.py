"""A true permutation: hand out the painting's pixels by rank.

Mutual information is greatest when one image is a function of the other. Among the permutations
of a fixed set of values, matching ranks gives such a function, with no optimisation at all.
"""

from itertools import pairwise

import torch
from torch import Tensor

from stylelab.beyond.colours import BLOCK, OPPONENT, pixels, recolour
from stylelab.ops.resize import blur, resize, scaled, shape_of

# Cut into 64 bands of brightness, each of those into 8 by one hue axis, and so on.
BANDS, CUTS = 64, ((1, 8), (2, 8), (0, 1))
DRAFT_SIZE, DRAFT_ROUNDS = 96, 4


def ranking(colours: Tensor) -> Tensor:
    """Row indices in order of brightness band, then hue, then exact brightness."""
    levels = (colours + 8).mul_(2**20).int()  # Integers sort several times faster.
    count, by_brightness = len(levels), levels[:, 0].argsort(stable=True)

    def refine(start: int, stop: int) -> Tensor:
        rows, position = by_brightness[start:stop], torch.arange(start, stop, device=levels.device)
        own, order, groups = levels.index_select(0, rows), position - start, BANDS
        for axis, parts in CUTS:
            keys = position * groups // count * 2**24 + own[order, axis]
            order, groups = order[keys.argsort(stable=True)], groups * parts
        return rows[order]

    # Bands are independent, so a large photo can take a few at a time.
    bands = [*range(0, BANDS, max(1, BANDS * BLOCK // count)), BANDS]
    edges = [-(-band * count // BANDS) for band in bands]
    return torch.cat([refine(*span) for span in pairwise(edges)])


def match_ranks(guide: Tensor, style: Tensor) -> Tensor:
    """For each guide pixel, the flat index of the style pixel of the same rank."""
    axes = guide.new_tensor(OPPONENT).T
    ours = (pixels(guide) @ axes).T.reshape(guide.shape)
    ours[1:] = blur(ours[1:], 3)  # A photo's hue is noisy from pixel to pixel.
    theirs = ranking(pixels(style) @ axes)
    return theirs.scatter(0, ranking(pixels(ours)), theirs).view(shape_of(guide))


def sort(content: Tensor, style: Tensor) -> Tensor:
    """Flat indices into `style`, each used exactly once. The two images have one shape."""
    guide = recolour(content, style)
    # Ranking stretches contrast wherever colours are crowded. So find, on a draft, the smooth
    # change of colour that does most of the work, and leave ranking little to stretch.
    shape = scaled(shape_of(guide), min(DRAFT_SIZE, *shape_of(guide)))
    draft, shift = resize(guide, shape), guide.new_zeros(3, *shape)
    palette = torch.nn.functional.interpolate(style[None], shape)[0]
    for _ in range(DRAFT_ROUNDS):
        shift = blur(palette.flatten(1)[:, match_ranks(draft + shift, palette)] - draft, 5)
    return match_ranks(guide + resize(shift, shape_of(guide)), style)
