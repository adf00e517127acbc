"""A true permutation: hand out the painting's pixels by rank.

Mutual information is greatest when one image is a function of the other. Among the permutations
of a fixed set of values, matching ranks gives such a function, with no optimisation at all.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.ops.resize import blur, resize, scaled, shape_of
from stylelab.shuffling.colours import BLOCK, pixels, recolour

# An orthonormal basis: brightness, red against blue, green against magenta.
OPPONENT = ((0.57735, 0.57735, 0.57735), (0.70711, 0, -0.70711), (-0.40825, 0.8165, -0.40825))
BANDS = 64  # Pixels are first cut into this many bands of brightness.
CUTS = ((1, 8), (2, 8), (0, 1))  # Then each group is sorted by an axis, and cut into so many parts.
LIFT, LEVELS = 8, 2**20  # Colours become positive integers, which sort several times faster.
SPAN = 2 * LIFT * LEVELS  # No such integer is this large.
HUE_BLUR = 3  # Pixels. A photo's hue is noisy from one to the next.
DRAFT_SIZE = 96  # The shorter side of the draft.
DRAFT_ROUNDS = 4  # How often its change of colour is refined.
DRAFT_BLUR = 5  # Pixels of the draft over which that change is smoothed.


def ranking(colours: Tensor) -> Tensor:
    """Row indices in order of brightness band, then hue, then exact brightness."""
    levels = (colours + LIFT).mul_(LEVELS).int()
    count = len(levels)
    by_brightness = levels[:, 0].argsort(stable=True)

    def refine(start: int, stop: int) -> Tensor:
        rows = by_brightness[start:stop]
        own = levels.index_select(0, rows)
        position = torch.arange(start, stop, device=levels.device)
        order, groups = position - start, BANDS
        for axis, parts in CUTS:
            group = position * groups // count
            keys = group * SPAN + own[order, axis]  # Sorts within each group, all at once.
            order = order[keys.argsort(stable=True)]
            groups *= parts
        return rows[order]

    # Bands are independent, so a large photo can take a few at a time.
    at_a_time = max(1, BANDS * BLOCK // count)
    bands = [*range(0, BANDS, at_a_time), BANDS]
    edges = [(band * count + BANDS - 1) // BANDS for band in bands]
    return torch.cat([refine(start, stop) for start, stop in pairwise(edges)])


def match_ranks(guide: Tensor, style: Tensor) -> Tensor:
    """For each guide pixel, the flat index of the style pixel of the same rank."""
    axes = guide.new_tensor(OPPONENT).T
    opponent = (pixels(guide) @ axes).T.reshape(guide.shape)
    opponent[1:] = blur(opponent[1:], HUE_BLUR)
    ours, theirs = ranking(pixels(opponent)), ranking(pixels(style) @ axes)
    return torch.empty_like(theirs).scatter_(0, ours, theirs).view(shape_of(guide))


def sort(content: Tensor, style: Tensor) -> Tensor:
    """Flat indices into `style`, each used exactly once. The two images have one shape."""
    guide = recolour(content, style)
    # Ranking stretches contrast wherever colours are crowded. So find, on a draft, the smooth
    # change of colour that does most of the work, and leave ranking little to stretch.
    shape = scaled(shape_of(guide), min(DRAFT_SIZE, *shape_of(guide)))
    draft = resize(guide, shape)
    palette = F.interpolate(style[None], shape)[0]
    shift = torch.zeros_like(draft)
    for _ in range(DRAFT_ROUNDS):
        ranked = palette.flatten(1)[:, match_ranks(draft + shift, palette)]
        shift = blur(ranked - draft, DRAFT_BLUR)
    return match_ranks(guide + resize(shift, shape_of(guide)), style)
