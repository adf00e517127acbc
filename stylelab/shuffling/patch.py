"""Move patches, not single pixels, so that strokes, hatching and canvas grain survive."""

from collections.abc import Callable
from itertools import product

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from stylelab.ops.resize import Shape, resize, shape_of, shrunk, side_of
from stylelab.ops.statistics import plainness
from stylelab.ops.warp import coordinates
from stylelab.options import PATCH_STRENGTH
from stylelab.shuffling.colours import BLOCK, pixels, recolour, snap
from stylelab.shuffling.matching import STRIDE, match, match_spectrum, vote

WORKING_SIDE = 512  # A larger photo is rebuilt at this square's area, so strokes keep their scale.
LEVELS = (2, 1)  # That picture is shrunk by each of these in turn.
DETAIL_CONTRAST = 0.015  # Above about this local contrast, a place is not plain.
DETAIL_WIDTH = 4  # Pixels. Changes finer than this are detail.
DETAIL_REACH = 6  # Pixels over which that contrast is averaged.
SPECTRUM_BEFORE = 0.4  # How far the photo takes on the painting's sharpness before matching.
SPECTRUM_AFTER = 0.6  # The same for the result, which voting has blurred.
NEARBY = (0, -2, 2)  # Offsets from a pixel's origin, each way, that are tried for its colour.
CLOSE_ENOUGH = 0.015  # How much further off in colour a pixel from there may be.


def zoom_of(shape: Shape) -> float:
    return max(1, side_of(shape) / WORKING_SIDE)


def rebuild(guide: Tensor, style: Tensor, plain: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
    """Coarse to fine, the guide rebuilt from patches, and where the last ones came from."""
    strokes = torch.zeros_like(guide[:, :1, :1])
    for factor in LEVELS:
        target, source = shrunk(guide, factor), shrunk(style, factor)
        places = match(target + resize(strokes, shape_of(target)), source, plain, rng)
        strokes = vote(source, places, target, plain) - target
    return guide + strokes, places


def origins(places: Tensor, zoom: float, like: Tensor) -> Tensor:
    """Each pixel's (x, y) in the painting, according to the nearest patch."""
    centres = coordinates(places) * STRIDE
    moves = places.flip(0) - centres  # Places are (row, column).
    moves = F.interpolate(moves[None], shape_of(like))[0]
    return (coordinates(like) + moves * zoom).round_().long()


def pick_pixels(image: Tensor, style: Tensor, origin: Tensor) -> Tensor:
    """Flat indices of style pixels that look like `image`: near `origin` where one there has the
    right colour, and from anywhere in the painting where none has."""
    height, width = shape_of(style)
    palette = pixels(style).contiguous()

    def error(indices: Tensor, wanted: Tensor) -> Tensor:
        squares = palette.index_select(0, indices).sub_(wanted).square_()
        return squares @ palette.new_ones(3)  # Quicker than a sum over so short an axis.

    def pick(wanted: Tensor, best: Tensor, x: Tensor, y: Tensor) -> Tensor:
        centre = y.clamp(0, height - 1) * width + x.clamp(0, width - 1)
        least = error(best, wanted) + CLOSE_ENOUGH**2
        for dy, dx in product(NEARBY, NEARBY):
            nearby = (centre + (dy * width + dx)).clamp_(0, len(palette) - 1)
            its_error = error(nearby, wanted)
            best = torch.where(its_error < least, nearby, best)
            least = torch.minimum(its_error, least)
        return best

    x, y = origin.flatten(1)
    per_pixel = pixels(image), snap(image, style).flatten(), x, y
    blocks = zip(*(values.split(BLOCK) for values in per_pixel), strict=True)
    return torch.cat([pick(*block) for block in blocks]).view(shape_of(image))


def patch(
    content: Tensor,
    style: Tensor,
    strength: float = PATCH_STRENGTH,
    seed: int = 0,
    polish: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """For each content pixel, the flat index of the style pixel to put there."""
    rng = Generator().manual_seed(seed)
    shape = shape_of(content)
    zoom = zoom_of(shape)
    recoloured = recolour(content, style)
    base = shrunk(recoloured, zoom)
    small_content, small_style = shrunk(content, zoom), shrunk(style, zoom)

    guide = base.lerp(match_spectrum(base, small_style, rng), SPECTRUM_BEFORE)
    plain = plainness(small_content.mean(0)[None], DETAIL_CONTRAST, DETAIL_WIDTH, DETAIL_REACH)
    painted, places = rebuild(guide, small_style, plain, rng)
    onset = min(1, strength / PATCH_STRENGTH)  # At strength 0 the sharpness is the photo's too.
    image = base.lerp(guide, onset).lerp(painted, strength)
    image = image.lerp(match_spectrum(image, small_style, rng), SPECTRUM_AFTER * onset)
    if polish:
        image = polish(image, small_content.clamp(0, 1), small_style.clamp(0, 1))

    if zoom > 1:  # Put back what the small picture could not hold: the photo's finest detail.
        fine = (1 - strength) * (recoloured - resize(base, shape))
        image = resize(image, shape).add_(fine)
    return pick_pixels(image, style, origins(places, zoom, content))
