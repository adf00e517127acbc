"""A film is a stream of frames passing through stages, each of which holds only a few."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from torch import Tensor

from stylelab.film import pacing, steady
from stylelab.film.frames import Frame, frames_of
from stylelab.film.renderer import Render, Renderer
from stylelab.film.resume import Checkpoints
from stylelab.film.timeline import Timeline
from stylelab.film.windows import OVERLAP, Window, rendered, windows
from stylelab.media.clips import Clip
from stylelab.media.pixels import composite, from_levels, to_levels
from stylelab.options import Recipe

PROBE_WITHIN = 100  # Frames; decoding to the middle of a long clip would delay the start.


@dataclass
class Film:
    clip: Clip
    renderer: Renderer
    window: int
    mask: Tensor | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    @property
    def recipe(self) -> Recipe:
        return self.renderer.easel.recipe

    @property
    def plan(self) -> list[Window]:
        return windows(len(self.clip), self.window, OVERLAP if self.recipe.cross_frame else 0)

    def through(self, render: Render, timeline: Timeline, purpose: str) -> Iterator[Frame]:
        frames = frames_of(self.clip)
        if self.recipe.steady:
            frames = steady.without_sensor_noise(frames)
        render = self.checkpoints.resumable(render, purpose)
        return rendered(frames, render, timeline, self.plan, self.clip.still)

    def paced(self, timeline: Timeline) -> Timeline:
        if self.recipe.pacing == "linear" or not timeline.transitions():
            return timeline
        if self.recipe.pacing == "asdm":
            measured = self.through(pacing.preview_distances(self.renderer), timeline, "asdm")
            curves = pacing.asdm_curves(timeline, measured, self.recipe.asdm_lambda)
        else:
            middle = min(len(self.clip) // 2, PROBE_WITHIN)
            frame = next(islice(frames_of(self.clip), middle, None))
            curves = pacing.even_curves(timeline, self.renderer, frame.image)
        return pacing.paced(timeline, curves)

    def frames(self, timeline: Timeline) -> Iterator[Tensor]:
        def in_levels(images: Tensor, weights: Tensor) -> Tensor:
            return to_levels(self.renderer(images, weights)).cpu()  # A quarter of the disk.

        frames = as_floats(self.through(in_levels, timeline, "frames"))
        if self.recipe.steady:
            frames = steady.averaged_where_still(frames, timeline)
            frames = steady.blank_where_blank(frames)
        for frame in frames:
            yield from_levels(to_levels(composite(frame.image, frame.source, self.mask)))


def as_floats(frames: Iterable[Frame]) -> Iterator[Frame]:
    for frame in frames:
        yield replace(frame, image=from_levels(frame.image))
