"""The painter that `paint`, `morph` and the benchmark share: SOYO's pipeline, once a scale."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import inf

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import own_frame, repeating_edges
from stylelab.models.memory import windows
from stylelab.ops.resize import Shape, area_of, finer_than, resize, shape_of, side_of, within
from stylelab.ops.statistics import mix
from stylelab.options import BRUSHES, PAPER, Brush, Recipe
from stylelab.painting import drawings, finish, pyramid
from stylelab.painting.faces import on_faces
from stylelab.painting.grain import seeded_grain, without_grid
from stylelab.painting.inversion import InversionCache
from stylelab.runtime import is_out_of_memory
from stylelab.soyo import pipeline
from stylelab.soyo.attention import BLENDS, cross_frame

SMALL_SCALE = 384  # The largest side at which a source's queries are worth a call of their own.
FACE_OPACITY = 0.2  # How much of the coarser scales shows on a face.
FACE_GRAIN = 0.25  # How much of the grain falls on a face.
DRAWING_GRAIN = 0.5  # The same for a drawing, whose paper more would speckle.
LATER_GRAIN = 0.45  # The same for a finer scale, which has strokes to grow from already.


@dataclass(frozen=True)
class Batch:
    frames: Tensor  # (N, 3, H, W). A lone frame is given every row of the weights.
    weights: Tensor  # (N, styles), on the CPU.
    faces: Tensor | None = None
    grains: Sequence[Tensor] = ()  # Each takes the place of the seed's, at the scale of its shape.
    stop_after: int | None = None  # Steps, for a preview.
    neighbours: bool = True  # Whether the results follow each other in a clip.


class Painter:
    def __init__(
        self,
        backbone: Backbone,
        recipe: Recipe,
        paintings: Sequence[Tensor],
        seed: int = 0,
        shared: Callable | None = None,
    ) -> None:
        self.backbone, self.recipe, self.seed = backbone, recipe, seed
        self.brush = BRUSHES[recipe.brush] if recipe.brush else Brush(sides=())
        self.paintings = [painting.cpu() for painting in paintings]
        self.drawn = [drawings.drawn(p) if recipe.brush else 0.0 for p in self.paintings]
        shown = list(map(drawings.as_shown, self.paintings, self.drawn))
        self.cache = InversionCache(backbone, recipe, shown, shared)
        self.window: int | None = None  # The most frames at once, if memory has run out with more.

    @torch.no_grad()
    def paint(self, batch: Batch) -> Tensor:
        """One result for each row of weights. If memory runs out, it goes on with half as many
        frames at once; if half precision overflows, it goes on in float32."""
        while True:
            size = self.window or len(batch.weights)
            try:
                plan = windows(len(batch.weights), size, self.recipe.overlap)
                parts = [self.coarse_to_fine(batch, span)[kept] for span, kept in plan]
                return torch.cat(parts) if len(parts) > 1 else parts[0]
            except FloatingPointError:
                if self.backbone.prompt.dtype == torch.float32:
                    raise
                self.backbone = self.backbone.in_float32()
                self.cache = replace(self.cache, backbone=self.backbone, styles={})
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                self.window = size // 2
            self.cache.frames = None

    def coarse_to_fine(self, batch: Batch, span: slice) -> Tensor:
        recipe, shape, weights = self.recipe, shape_of(batch.frames), batch.weights[span]
        frames = batch.frames[span] if len(batch.frames) > 1 else batch.frames
        frames = frames.to(self.backbone.device)
        if recipe.strength == 0:
            return frames.expand(len(weights), -1, -1, -1)
        all_alike = len(frames) == 1 and (weights == weights[0]).all()
        faces = None if batch.faces is None else batch.faces.to(frames)
        batch = replace(
            batch, frames=frames, faces=faces, weights=weights[:1] if all_alike else weights
        )

        strength = max(self.brush.strength * recipe.strength, finish.GENTLEST)
        coarsest, *finer = pyramid.resolutions(recipe, shape)
        painted = self.one_scale(batch, coarsest, strength)
        for resolution in finer:
            painted = self.one_scale(batch, resolution, strength, painted)
        if (drawn := self.drawn_share(batch)) is not None:
            papers = torch.stack([drawings.paper_colour(painting) for painting in self.paintings])
            on_paper = drawings.without_washes(painted, mix(batch.weights, papers.to(painted)))
            painted = painted.lerp(on_paper, drawn)
        is_larger = area_of(shape) > area_of(shape_of(painted))
        if is_larger and recipe.single_step and not batch.stop_after:
            # At the paper's strength the injected layers skip self-attention and its squared cost.
            texture = self.one_scale(batch, within(shape, pyramid.DETAIL), PAPER.strength, painted)
            painted = resize(painted, shape_of(texture)) + finer_than(texture, shape_of(painted))
        painted = finish.enlarged(painted, frames) if is_larger else resize(painted, shape)
        painted = painted.clamp_(0, 1)
        if recipe.keep_colours:
            painted = finish.with_colours_of(frames, painted)
        return painted.expand(len(weights), -1, -1, -1)

    def drawn_share(self, batch: Batch) -> Tensor | None:
        """For each frame, how much of its style is lines on paper. None if no frame's is."""
        shares = mix(batch.weights, batch.weights.new_tensor(self.drawn))
        return shares.view(-1, 1, 1, 1).to(batch.frames) if shares.any() else None

    def one_scale(
        self, batch: Batch, shape: Shape, strength: float, coarser: Tensor | None = None
    ) -> Tensor:
        """Prepare the frames at one resolution, stylise them, and remove the latents' grid."""
        images, drawn = resize(batch.frames, shape).clamp(0, 1), self.drawn_share(batch)
        amount: Tensor | float = self.recipe.grain
        if drawn is not None:
            images = images.lerp(drawings.outlined(images), drawn)
        if coarser is not None:
            allowed = on_faces(batch.faces, FACE_OPACITY, shape)
            images = pyramid.next_level(coarser, images, self.brush, allowed)
            amount = LATER_GRAIN * amount
        if not self.recipe.grain:
            return self.stylised(images.clamp(0, 1), batch, strength, first=coarser is None)
        amount = amount * on_faces(batch.faces, FACE_GRAIN, shape)
        if drawn is not None:
            amount = amount * (1 - (1 - DRAWING_GRAIN) * drawn)
        given = [noise for noise in batch.grains if shape_of(noise) == shape]
        noise = given[0] if given else seeded_grain(shape, self.seed)
        images = (images + amount * noise.to(images)).clamp(0, 1)
        painted = self.stylised(images, batch, strength, first=coarser is None)
        return without_grid(painted, self.backbone.scale).clamp(0, 1)

    def stylised(self, images: Tensor, batch: Batch, strength: float, first: bool) -> Tensor:
        """Invert the images, and sample them back under the styles."""
        recipe, gamma = self.recipe, self.recipe.gamma
        if gamma is None:
            is_small = first and side_of(shape_of(images)) <= SMALL_SCALE
            gamma = PAPER.gamma if is_small or not recipe.single_step else 0
        attention = cross_frame if recipe.cross_frame and batch.neighbours else own_frame
        used = batch.weights.any(0).nonzero()[:, 0].tolist()
        with repeating_edges(self.backbone.unet) if recipe.repeat_edges else nullcontext():
            styles = self.cache.of_styles(used, images)
            invert = self.cache.of_frames if first else self.cache.invert
            return pipeline.stylise(
                self.backbone,
                invert(images, attention, keep=gamma != 0),
                styles,
                batch.weights[:, used],
                attention,
                adain_until=recipe.adain_until if recipe.adain else inf,
                stop_after=batch.stop_after,
                layers=recipe.injected,
                blend=BLENDS[recipe.blend],
                gamma=gamma,
                temperature=recipe.temperature,
                strength=strength,
            )
