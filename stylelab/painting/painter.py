"""Paint coarse to fine, each coat on a larger canvas than the last.

The model's strokes are a fixed number of pixels wide. So the first canvas decides how large they
are in the picture, and the later ones give them edges and texture.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from stylelab.ops.resize import Shape, area_of, resize, shape_of, with_area
from stylelab.ops.statistics import channel_statistics, mix, plainness
from stylelab.options import PAPER
from stylelab.painting import drawings
from stylelab.painting.canvases import SMALL, canvases, detail_canvas
from stylelab.painting.coats import Easel, Style
from stylelab.painting.finish import GENTLEST, enlarged, finer_than
from stylelab.painting.grain import grain, without_grid
from stylelab.painting.palette import luma, with_colours_of
from stylelab.painting.passes import can_glance
from stylelab.soyo.adain import adain

DETAIL_CONTRAST = 0.04  # Above about this local contrast, a place counts as detail.
DETAIL_WIDTH = 5  # Pixels. Changes finer than this are detail.
DETAIL_REACH = 12  # Pixels over which that contrast is averaged.
FACE_UNDERCOAT = 0.2  # How much of the earlier coats shows on a face.
FACE_GRAIN = 0.25  # How much of the grain falls on a face.
DRAWING_GRAIN = 0.5  # The same for a drawing, whose paper more would speckle.
LATER_GRAIN = 0.45  # The same for a later coat, which has strokes to grow from already.


def detail_in(images: Tensor) -> Tensor:
    """A small map that is 0 in a clear sky, and rises to 1 on lettering, twigs and eyes."""
    grey = resize(luma(images), with_area(shape_of(images), SMALL**2), "bilinear")
    return 1 - plainness(grey, DETAIL_CONTRAST, DETAIL_WIDTH, DETAIL_REACH)


@dataclass
class Painter:
    """Paints (N, 3, H, W) frames under (N, styles) weights. A lone frame is given every row."""

    easel: Easel
    frames: Tensor
    styles: Sequence[Style]
    weights: Tensor
    faces: Tensor | None = None
    seed: int = 0
    stop_after: int | None = None  # Steps, for a preview.
    grains: Sequence[Tensor] = ()  # Each takes the place of the seed's, on a canvas of its shape.

    @cached_property
    def drawn(self) -> Tensor:
        """For each frame, how much of its style is lines on paper."""
        shares = self.frames.new_tensor([style.drawn for style in self.styles])
        return mix(self.weights, shares[:, None, None, None])

    @property
    def draws(self) -> bool:
        return any(style.drawn for style in self.styles)

    def source(self, canvas: Shape) -> Tensor:
        source = resize(self.frames, canvas).clamp(0, 1)
        return source.lerp(drawings.outlined(source), self.drawn) if self.draws else source

    def on_faces(self, share: float, canvas: Shape) -> Tensor | float:
        """`share` on a face, and 1 elsewhere."""
        if self.faces is None:
            return 1.0
        return 1 - (1 - share) * resize(self.faces, canvas, "bilinear")

    def grain_on(self, canvas: Shape) -> Tensor:
        for given in self.grains:
            if shape_of(given) == canvas:
                return given
        return grain(canvas, torch.Generator().manual_seed(self.seed))

    def grained(self, images: Tensor, share: float) -> Tensor:
        if not self.easel.recipe.grain:
            return images.clamp(0, 1)
        canvas = shape_of(images)
        noise = self.grain_on(canvas).to(images.device)
        amount = share * self.easel.recipe.grain * self.on_faces(FACE_GRAIN, canvas)
        if self.draws:
            amount = amount * (1 - (1 - DRAWING_GRAIN) * self.drawn)
        return (images + amount * noise).clamp(0, 1)

    def coat(self, images: Tensor, strength: float, first: bool = False) -> Tensor:
        images = self.grained(images, 1 if first else LATER_GRAIN)
        images = self.easel.coat(
            images, self.styles, self.weights, strength, first, self.stop_after
        )
        if self.easel.recipe.grain:
            images = without_grid(images, self.easel.backbone.scale).clamp(0, 1)
        return images

    def undercoat(self, painted: Tensor, canvas: Shape) -> Tensor:
        """The last coat enlarged. On faces and other detail, the source shows through it."""
        source = self.source(canvas)
        detail = self.easel.brush.detail * finer_than(source, shape_of(painted))
        last_coat = resize(painted, canvas) + detail
        recoloured = adain(source, *channel_statistics(painted))
        on_detail = 1 - (1 - self.easel.brush.cover) * resize(detail_in(source), canvas, "bilinear")
        return recoloured.lerp(last_coat, on_detail * self.on_faces(FACE_UNDERCOAT, canvas))

    def on_paper(self, painted: Tensor) -> Tensor:
        papers = torch.stack([style.paper for style in self.styles])
        return painted.lerp(drawings.without_washes(painted, mix(self.weights, papers)), self.drawn)

    def at_own_size(self, painted: Tensor) -> Tensor:
        """Enlarge, adding only detail finer than the strokes, so the picture stays the same."""
        shape, canvas = shape_of(self.frames), shape_of(painted)
        if area_of(shape) <= area_of(canvas):
            return resize(painted, shape).clamp(0, 1)
        if can_glance(self.easel.recipe) and not self.stop_after:
            larger = detail_canvas(shape)
            # At the paper's strength the injected layers skip self-attention and its squared cost.
            texture = self.coat(self.undercoat(painted, larger), PAPER.strength)
            painted = resize(painted, larger) + finer_than(texture, canvas)
        return enlarged(painted, self.frames).clamp_(0, 1)

    @torch.no_grad()
    def paint(self, in_full: bool = False) -> Tensor:
        """After an overflow it tries again in float32, and out of memory, without graphs."""
        while True:
            try:
                return self.in_coats(in_full)
            except (FloatingPointError, RuntimeError) as error:
                if not self.easel.recover_from(error, self.styles):
                    raise

    def in_coats(self, in_full: bool) -> Tensor:
        recipe = self.easel.recipe
        if recipe.strength == 0:
            return self.frames.expand(len(self.weights), -1, -1, -1)
        strength = max(self.easel.brush.touch * recipe.strength, GENTLEST)
        coarsest, *finer = canvases(recipe.brush, shape_of(self.frames), in_full)
        painted = self.coat(self.source(coarsest), strength, first=True)
        for canvas in finer:
            painted = self.coat(self.undercoat(painted, canvas), strength)
        if self.draws:
            painted = self.on_paper(painted)
        painted = self.at_own_size(painted)
        if recipe.keep_colours:
            painted = with_colours_of(self.frames, painted)
        return painted
