"""Move patches, not single pixels, so that strokes, hatching and canvas grain survive."""

from collections.abc import Callable
from itertools import product

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from stylelab.beyond.colours import BLOCK, pixels, recolour, snap
from stylelab.beyond.matching import STRIDE, match, match_spectrum, vote
from stylelab.ops.resize import Shape, blur, resize, scaled, shape_of
from stylelab.ops.warp import coordinates
from stylelab.options import PATCH_STRENGTH

LEVELS = (2, 1)
DETAIL = 0.015
CLOSE_ENOUGH = 0.015
CANVAS = 512 * 512  # Pixels. Larger photos are painted at this size, so strokes keep their scale.


def zoom_of(shape: Shape) -> float:
    return max(1, (shape[0] * shape[1] / CANVAS) ** 0.5)


def shrunk(image: Tensor, factor: float) -> Tensor:
    return resize(image, scaled(shape_of(image), min(shape_of(image)) / factor))


def plainness(photo: Tensor) -> Tensor:
    """1 in a clear sky, falling to 0 on faces, lettering and other detail."""
    grey = photo.mean(0, keepdim=True)
    return (-blur((grey - blur(grey, 4)).square(), 6) / DETAIL**2).exp()


def paint(guide: Tensor, style: Tensor, plain: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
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
    moves = F.interpolate((places.flip(0) - centres)[None], shape_of(like))[0]
    return (coordinates(like) + moves * zoom).round_().long()


def pick_pixels(image: Tensor, style: Tensor, origin: Tensor) -> Tensor:
    """Flat indices of style pixels that look like `image`: near `origin` where one there has the
    right colour, and from anywhere in the painting where none has."""
    (height, width), palette = shape_of(style), pixels(style).contiguous()

    def pick(wanted: Tensor, best: Tensor, x: Tensor, y: Tensor) -> Tensor:
        def error(indices: Tensor) -> Tensor:
            return palette.index_select(0, indices).sub_(wanted).square_() @ palette.new_ones(3)

        centre = y.clamp(0, height - 1) * width + x.clamp(0, width - 1)
        least = error(best) + CLOSE_ENOUGH**2
        for dy, dx in product((0, -2, 2), repeat=2):
            nearby = (centre + (dy * width + dx)).clamp_(0, len(palette) - 1)
            closer = (off := error(nearby)) < least
            best, least = nearby.where(closer, best), off.minimum(least)
        return best

    rows = pixels(image), snap(image, style).flatten(), *origin.flatten(1)
    return torch.cat([*map(pick, *(x.split(BLOCK) for x in rows))]).view(shape_of(image))


def patch(
    content: Tensor,
    style: Tensor,
    strength: float = PATCH_STRENGTH,
    seed: int = 0,
    polish: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """For each content pixel, the flat index of the style pixel to put there."""
    rng, shape = Generator().manual_seed(seed), shape_of(content)
    zoom = zoom_of(shape)
    recoloured, small_style = recolour(content, style), shrunk(style, zoom)
    base = shrunk(recoloured, zoom)
    onset = min(1, strength / PATCH_STRENGTH)
    guide = base.lerp(match_spectrum(base, small_style, rng), 0.4)
    plain = plainness(shrunk(content, zoom))
    painted, places = paint(guide, small_style, plain, rng)
    image = base.lerp(guide, onset).lerp(painted, strength)
    image = image.lerp(match_spectrum(image, small_style, rng), 0.6 * onset)
    if polish:
        image = polish(image, shrunk(content, zoom).clamp(0, 1), small_style.clamp(0, 1))
    origin = origins(places, zoom, content)
    if zoom > 1:  # Put back what the small canvas could not hold: the photo's finest detail.
        fine = (1 - strength) * (recoloured - resize(base, shape))
        image = resize(image, shape).add_(fine)
    return pick_pixels(image, style, origin)
