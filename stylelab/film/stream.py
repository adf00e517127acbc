"""A film is a stream of frames passing through stages, each of which holds only a few.

read, without bars -> motion and cuts -> fades undone -> painted -> finished at its own size
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat

from torch import Tensor

from stylelab.film import fades, framing, pacing, shots, steady
from stylelab.film.frames import Frame, peek
from stylelab.film.renderer import Renderer
from stylelab.film.resume import Checkpoints
from stylelab.film.timeline import Timeline
from stylelab.film.windows import Window, overlap_for, rendered, windows
from stylelab.media.clips import Clip
from stylelab.media.masks import read_masks
from stylelab.media.pixels import from_levels, to_levels
from stylelab.ops.resize import Shape, area_of, scaled
from stylelab.options import Family, Recipe
from stylelab.painting.canvases import canvases

PROBE_WITHIN = 12  # Frames. Those before the one that even pacing measures must wait in memory.


def working_shape(shape: Shape, recipe: Recipe, family: Family) -> Shape:
    """The size at which a picture of this shape is painted, and followed."""
    if not recipe.footage:
        return shape
    largest = canvases(recipe.brush, shape)[-1] if recipe.brush else scaled(shape, family.size)
    return min(shape, largest, key=area_of)


@dataclass
class Film:
    clip: Clip
    renderer: Renderer
    window: int
    masks: Clip | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    @property
    def recipe(self) -> Recipe:
        return self.renderer.easel.recipe

    @property
    def plan(self) -> list[Window]:
        return windows(len(self.clip), self.window, overlap_for(self.recipe))

    def working(self, shape: Shape) -> Shape:
        return working_shape(shape, self.recipe, self.renderer.easel.backbone.family)

    def prepared(self) -> Iterator[Frame]:
        frames = framing.pictures_of(self.clip, self.working, bars=self.recipe.footage)
        if self.recipe.footage or self.recipe.steady:
            frames = shots.standing_still(frames) if self.clip.still else shots.with_motion(frames)
        return fades.unfaded(frames) if self.recipe.footage else frames

    def paced(self, timeline: Timeline) -> tuple[Timeline, Iterator[Frame]]:
        """The timeline with its transitions bent, and the frames, ready to be painted."""
        frames = self.prepared()
        if self.recipe.pacing == "linear" or not timeline.transitions():
            return timeline, frames
        if self.recipe.pacing == "asdm":  # It previews the whole clip, so that is read twice.
            measure = self.checkpoints.resumable(pacing.preview_distances(self.renderer), "asdm")
            measured = rendered(self.prepared(), measure, timeline, self.plan, self.clip.still)
            curves = pacing.asdm_curves(timeline, measured, self.recipe.asdm_lambda)
        else:
            frame, frames = peek(frames, min(len(self.clip) // 2, PROBE_WITHIN))
            curves = pacing.even_curves(timeline, self.renderer, frame.image)
        return pacing.paced(timeline, curves), frames

    def painted(self, frames: Iterator[Frame], timeline: Timeline) -> Iterator[Frame]:
        def in_bytes(*inputs: Tensor) -> Tensor:
            return to_levels(self.renderer(*inputs)).cpu()  # A quarter of the disk.

        remembered = self.checkpoints.resumable(in_bytes, "frames")

        def render(*inputs: Tensor) -> Tensor:
            return from_levels(remembered(*inputs))

        if not self.recipe.steady:
            return rendered(frames, render, timeline, self.plan, self.clip.still)
        sizes, seed = partial(canvases, self.recipe.brush), self.renderer.seed
        return steady.following_motion(frames, render, timeline, sizes, seed, self.clip.still)

    def run(self, timeline: Timeline) -> tuple[Timeline, Iterator[Tensor]]:
        """The paced timeline, and the finished frames in bytes, each made as it is asked for."""
        timeline, frames = self.paced(timeline)
        masks = repeat(None) if self.masks is None else read_masks(self.masks, self.clip.shape)
        finish = partial(framing.finished, strength=self.recipe.strength)
        return timeline, map(finish, self.painted(frames, timeline), masks)
