"""The painter that `paint`, `morph` and the benchmark share: SOYO's pipeline, once a scale."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab import __version__
from stylelab.models.backbone import Backbone
from stylelab.models.hooks import repeating_edges
from stylelab.models.memory import windows
from stylelab.models.schedule import CLEAN
from stylelab.ops.resize import Shape, area_of, finer_than, resize, shape_of, within
from stylelab.ops.statistics import luma, mix
from stylelab.options import BRUSHES, GENTLEST, PAPER, Brush, Recipe
from stylelab.painting import drawings, finish, levels, pyramid
from stylelab.painting.grain import grain, without_grid
from stylelab.painting.guidance import Guide, colours
from stylelab.painting.inversion import InversionCache
from stylelab.painting.skin import skin_map
from stylelab.runtime import HOST, SOURCE, digest, is_out_of_memory
from stylelab.soyo import pipeline
from stylelab.soyo.attention import BLENDS, cross_frame

SKIN_OPACITY = 0.2  # How much of the coarser scales shows on skin.
SKIN_GRAIN = 0.25  # How much of the grain falls on skin.
LATER_GRAIN = 0.35  # The same for a finer scale, which has strokes to grow from already.


def fingerprint(backbone: Backbone, recipe: Recipe, seed: int) -> str:
    """A hash of all that decides a result but the pictures. A user's policy may depend on
    anything, so with one no two hashes are alike."""
    code = __version__, SOURCE, recipe.policy and os.urandom(16)
    return digest(code, backbone.fingerprint(), recipe, seed)


@dataclass(frozen=True)
class Batch:
    frames: Tensor  # (N, 3, H, W). A lone frame is given every row of the weights.
    weights: Tensor  # (N, styles), on the CPU.
    grains: Sequence[Tensor] = ()  # Each takes the place of the seed's, at the scale of its shape.
    stop_after: int | None = None  # Steps, for a preview.
    neighbours: bool = True  # Whether the results follow each other in a clip.
    masks: Tensor | None = None  # (1, styles, H, W): each place's weights, for a lone frame.

    def weights_at(self, shape: Shape) -> Tensor:
        return self.weights if self.masks is None else resize(self.masks, shape, "bilinear")

    def blend_of(self, per_style: Tensor, images: Tensor) -> Tensor:
        return mix(self.weights_at(shape_of(images)), per_style).to(images)


@dataclass
class Painter:
    backbone: Backbone
    recipe: Recipe
    paintings: list[Tensor]  # All of one shape, on the CPU.
    seed: int = 0
    shared: Callable | None = None  # The benchmark's own cache of `ddim.invert`.
    window: int | None = None  # The most frames at once, if memory has run out with more.

    def __post_init__(self) -> None:
        self.brush = BRUSHES[self.recipe.brush] if self.recipe.brush else Brush(sides=())
        drawn = [bool(self.recipe.brush) and drawings.is_drawing(p) for p in self.paintings]
        self.drawn = torch.tensor(drawn, device=HOST).float().view(-1, 1, 1, 1)
        self.ranges = levels.extremes(luma(torch.stack(self.paintings)))
        shown = [drawings.inked_part(p) if drawn[i] else p for i, p in enumerate(self.paintings)]
        self.cache = InversionCache(self.backbone, self.recipe, shown, self.shared)

    @torch.no_grad()
    def paint(self, batch: Batch) -> Tensor:
        """One result for each row of weights. If memory runs out, it goes on with half as many
        frames at once; if half precision overflows, it goes on in float32."""
        while True:
            size = self.window or len(batch.weights)
            try:
                plan = windows(len(batch.weights), size, self.recipe.overlap)
                parts = [self.one_window(batch, span)[kept] for span, kept in plan]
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

    def one_window(self, batch: Batch, span: slice) -> Tensor:
        weights, is_lone = batch.weights[span], len(batch.frames) == 1
        frames = (batch.frames if is_lone else batch.frames[span]).to(self.backbone.device)
        all_alike = is_lone and (weights == weights[0]).all()
        part = replace(batch, frames=frames, weights=weights[:1] if all_alike else weights)
        painted = self.coarse_to_fine(part) if self.recipe.strength else frames
        return painted.expand(len(weights), -1, -1, -1)

    def coarse_to_fine(self, batch: Batch) -> Tensor:
        recipe, shape = self.recipe, shape_of(batch.frames)
        strength = max(recipe.strength, GENTLEST)
        coarsest, *finer = pyramid.resolutions(recipe, shape)
        painted = self.one_scale(batch, coarsest, strength)
        for resolution in finer:
            painted = self.one_scale(batch, resolution, strength, painted)
        is_larger = area_of(shape) > area_of(shape_of(painted))
        if is_larger and recipe.single_step and not batch.stop_after:
            # At the paper's strength the injected layers skip their own attention.
            texture = self.one_scale(batch, within(shape, pyramid.DETAIL), PAPER.strength, painted)
            painted = resize(painted, shape_of(texture)) + finer_than(texture, shape_of(painted))
        if (drawn := batch.blend_of(self.drawn, painted)).any():
            on_paper = levels.with_range(painted, batch.blend_of(self.ranges, painted))
            painted = painted.lerp(on_paper, drawn)
        painted = finish.resized_to(painted, batch.frames).clamp_(0, 1)
        return finish.with_colours_of(batch.frames, painted) if recipe.keep_colours else painted

    def one_scale(
        self, batch: Batch, shape: Shape, strength: float, coarser: Tensor | None = None
    ) -> Tensor:
        """Prepare the frames at one resolution, stylise them, and remove the latents' grid."""
        images = resize(batch.frames, shape).clamp(0, 1)
        images = sources = levels.auto_levels(images) if self.recipe.brush else images
        skin = skin_map(sources) if self.recipe.brush else 0
        amount = self.recipe.grain * (self.brush.grain if coarser is None else LATER_GRAIN)
        if (drawn := batch.blend_of(self.drawn, images)).any():
            images = images + drawn * drawings.outlines(images)
        if coarser is not None:
            images = pyramid.next_level(coarser, images, self.brush, 1 - (1 - SKIN_OPACITY) * skin)
        if amount:
            given = [noise for noise in batch.grains if shape_of(noise) == shape]
            noise = given[0] if given else grain(shape, torch.Generator().manual_seed(self.seed))
            images = images + amount * (1 - (1 - SKIN_GRAIN) * skin) * noise.to(images)
        painted = self.stylised(images.clamp(0, 1), sources, batch, strength, coarser is None)
        return without_grid(painted, self.backbone.scale).clamp(0, 1) if amount else painted

    def stylised(
        self, images: Tensor, sources: Tensor, batch: Batch, strength: float, first: bool
    ) -> Tensor:
        """Invert the images, and sample them back under the styles, by the sources' colours."""
        recipe = self.recipe
        gamma = float(not recipe.single_step) if recipe.gamma is None else recipe.gamma
        attention = cross_frame if recipe.cross_frame and batch.neighbours else self.cache.own
        used = batch.weights.any(0).nonzero()[:, 0].tolist()
        with repeating_edges(self.backbone.unet) if recipe.repeat_edges else nullcontext():
            styles = self.cache.of_styles(used, images)
            invert = self.cache.of_frames if first else self.cache.invert
            content = invert(images, attention, keep=gamma != 0)
            return pipeline.stylise(
                self.backbone,
                content,
                styles,
                batch.weights_at(shape_of(content.latents[CLEAN]))[:, used],
                attention,
                adain_until=recipe.adain_until if recipe.adain else inf,
                stop_after=batch.stop_after,
                layers=recipe.injected,
                gamma=gamma,
                temperature=recipe.temperature,
                strength=strength,
                own=self.cache.own,
                policy=recipe.policy,
                **self.guidance(sources, torch.cat([style.images for style in styles])),
            )

    def guidance(self, sources: Tensor, paintings: Tensor) -> dict[str, Any]:
        """The `blend` and the `match` with which to stylise these."""
        recipe, blend, cell = self.recipe, BLENDS[self.recipe.blend], self.backbone.scale
        if not (recipe.match_colours or recipe.keys):
            return {"blend": blend}
        means = (F.avg_pool2d(x, cell, ceil_mode=True) for x in (sources, paintings))
        g, h = (colours(x, recipe.match_colours) for x in means)
        guide = Guide(g, h, recipe.match_colours, blend, recipe.keys)
        return {"blend": guide.blend, "match": guide.adain}
