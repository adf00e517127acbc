"""Recognise and handle styles that are marks on bare paper.

Most of such a picture is blank and none of it is grey, so left alone it turns a photo's shadows
into a pale wash. We show the model the inked part, and strengthen the photo's outlines.
"""

import torch
from torch import Tensor

from stylelab.ops.resize import blur, local_mean, resize, shape_of, side_of, with_area

MEASURED = 256**2  # Pixels at which a style is measured.
SAME_COLOUR = 0.08  # Within this of the median colour, a pixel is bare paper.
BARE = 0.33  # A drawing has at least this share of bare paper.
PALE = 0.65  # Its paper is brighter than this, as a painted sky seldom is.
DARKEST, DARKER = 0.02, 0.25  # That share of it lies this far below the paper, as no mist does.
MARGIN = 0.08  # The share of the ink that is cut away on each side.
INK_SIDE = 9  # Pixels. Ink is whatever differs from its surroundings within this square.
OUTLINE_WIDTH = 1 / 32  # Of the picture's side. Finer changes are line.
OUTLINE_GAIN = 2


def is_drawing(style: Tensor) -> bool:
    small = resize(style, with_area(shape_of(style), MEASURED), "bilinear")
    paper = small.flatten(1).median(1).values[:, None, None]
    is_bare = (small - paper).abs().amax(0) < SAME_COLOUR
    has_marks = paper.mean() - small.mean(0).quantile(DARKEST) > DARKER
    return bool(paper.mean() > PALE and is_bare.float().mean() > BARE and has_marks)


def inked_part(style: Tensor) -> Tensor:
    """The part of a drawing that holds most of the marks, mirrored until it fills the page."""
    grey = style.mean(0, keepdim=True)
    ink = (grey - local_mean(grey, INK_SIDE)).abs()[0]

    def inked_lines(amounts: Tensor) -> Tensor:
        share = amounts.cumsum(0) / amounts.sum()
        first, last = int((share < MARGIN).sum()), int((share < 1 - MARGIN).sum())
        there = torch.arange(first, last + 1, device=style.device)
        and_back = torch.cat([there, there.flip(0)])
        return and_back[torch.arange(len(amounts), device=style.device) % len(and_back)]

    rows, columns = inked_lines(ink.sum(1)), inked_lines(ink.sum(0))
    return style[:, rows][:, :, columns]


def outlines(frames: Tensor) -> Tensor:
    """What an unsharp mask adds, so that a pale face keeps its nose on white paper."""
    return OUTLINE_GAIN * (frames - blur(frames, OUTLINE_WIDTH * side_of(shape_of(frames))))
