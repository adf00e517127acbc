"""One coat of paint: a run of SOYO's pipeline, with each inversion made only once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.ops.resize import Shape, resize, shape_of, side_of, with_area
from stylelab.options import BRUSHES, Brush, Recipe
from stylelab.painting import drawings
from stylelab.painting.canvases import FULL
from stylelab.painting.edges import repeating_edges
from stylelab.painting.passes import can_glance, come_down, glance, go_up
from stylelab.runtime import is_out_of_memory
from stylelab.soyo.ddim import Inversion

Inverter = Callable[..., Inversion]

SMALL_CANVAS = 384  # The largest side at which a source's queries are worth a call of their own.
MOSTLY_DRAWN = 0.5  # Above this, a style is cropped to its inked part.
SIDE_STEP = 16  # Styles are sized in these steps, so that all shapes of photo share an inversion.


@dataclass
class Style:
    """A painting, with its inversion at each size that has been asked for."""

    painting: Tensor
    drawn: float  # 1 for lines on paper.
    paper: Tensor  # The colour that it would have without them.
    inversions: dict[Shape, Inversion] = field(default_factory=dict)

    def at(self, shape: Shape) -> Tensor:
        return resize(self.painting, shape).clamp(0, 1)[None]


@dataclass
class Easel:
    backbone: Backbone
    recipe: Recipe
    inverter: Inverter = go_up  # The benchmark passes one that shares each picture's.
    last_source: Inversion | None = None  # It serves pacing and sampling, and all of a still.

    @property
    def brush(self) -> Brush:
        return BRUSHES[self.recipe.brush] if self.recipe.brush else Brush(sides=())

    def style(self, painting: Tensor) -> Style:
        painting = painting.to(self.backbone.device)
        drawn = drawings.drawn(painting) if self.recipe.brush else 0
        shown = drawings.inked_part(painting) if drawn > MOSTLY_DRAWN else painting
        return Style(shown, drawn, drawings.paper_colour(painting))

    @contextmanager
    def frames_apart(self) -> Iterator[None]:
        """Inside this block, frames that are painted together do not attend to each other."""
        usual, self.recipe = self.recipe, replace(self.recipe, cross_frame=False)
        try:
            yield
        finally:
            self.recipe = usual

    def invert(self, images: Tensor, recipe: Recipe, video: bool = False) -> Inversion:
        inverter = glance if can_glance(recipe) else self.inverter
        return inverter(self.backbone, images, recipe, video)

    def sized(self, style: Style, canvas: Shape) -> Shape:
        """The shape at which the whole style has about the canvas's area."""
        if not self.recipe.brush:
            return shape_of(style.painting)
        side = SIDE_STEP * max(1, round(side_of(canvas) / SIDE_STEP))
        return with_area(shape_of(style.painting), min(side, FULL) ** 2)

    def inverted_style(self, style: Style, canvas: Shape) -> Inversion:
        shape = self.sized(style, canvas)
        if shape not in style.inversions:
            style.inversions[shape] = self.invert(style.at(shape), self.recipe)
        return style.inversions[shape]

    def is_new(self, images: Tensor) -> bool:
        return self.last_source is None or not self.last_source.images.equal(images)

    def inverted_source(self, images: Tensor, recipe: Recipe) -> Inversion:
        if self.last_source is None or self.is_new(images):
            self.last_source = None  # Or two windows' records would be held at once.
            self.last_source = self.invert(images, recipe, video=True)
        return self.last_source

    def invert_together(self, styles: Sequence[Style], images: Tensor) -> None:
        """A card takes little longer for three pictures than for one. So new styles of the canvas's
        shape go up in one batch, and a lone frame, which has no neighbours, goes with them."""
        canvas = shape_of(images)
        fitting = [style for style in styles if self.sized(style, canvas) == canvas]
        new = [style for style in fitting if canvas not in style.inversions]
        if not new:
            return
        batch = [style.at(canvas) for style in new]
        if len(images) == 1 and self.is_new(images):
            batch.append(images)
        inversions = self.invert(torch.cat(batch), self.recipe).one_by_one()
        for style, inversion in zip(new, inversions, strict=False):
            style.inversions[canvas] = inversion
        if len(inversions) > len(new):
            self.last_source = inversions[-1]

    def coat(
        self,
        images: Tensor,
        styles: Sequence[Style],
        weights: Tensor,
        strength: float,
        first: bool,
        stop_after: int | None = None,
    ) -> Tensor:
        """Invert the images, and sample them back under the styles."""
        canvas, recipe = shape_of(images), replace(self.recipe, strength=strength)
        if can_glance(recipe) and (not first or side_of(canvas) > SMALL_CANVAS):
            recipe = replace(recipe, gamma=0)
        with repeating_edges(self.backbone.unet) if recipe.repeat_edges else nullcontext():
            if first and self.inverter is go_up and not can_glance(recipe):
                self.invert_together(styles, images)
            paintings = [self.inverted_style(style, canvas) for style in styles]
            if first:
                content = self.inverted_source(images, recipe)
            else:
                content = self.invert(images, recipe, video=True)
            return come_down(self.backbone, content, paintings, weights, recipe, stop_after)

    def recover_from(self, error: Exception, styles: Sequence[Style]) -> bool:
        """Whether anything could be changed, so that another try is worth making."""
        if isinstance(error, RuntimeError):
            return is_out_of_memory(error) and self.backbone.denoiser.give_up_graphs()
        if self.backbone.prompt.dtype == torch.float32:
            return False
        self.last_source = None  # Half precision overflowed, so nothing that it made is kept.
        for style in styles:
            style.inversions.clear()
        self.backbone.widen()
        return True
