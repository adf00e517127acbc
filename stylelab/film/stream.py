"""A film is a stream of frames passing through stages, each of which holds only a few.

read, without bars -> motion and cuts -> fades undone -> painted -> finished at its own size
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby, islice, repeat

import numpy as np
import torch
from torch import Tensor

from stylelab.film import even, fades, keys
from stylelab.film.between import Key, in_betweens
from stylelab.film.frames import Frame, with_motion
from stylelab.film.propagation import Propagation
from stylelab.film.resume import Checkpoints, remembered
from stylelab.film.timeline import Timeline
from stylelab.media.clips import Clip
from stylelab.media.masks import read_masks
from stylelab.media.pixels import from_levels, on_white, to_levels
from stylelab.models.memory import windows
from stylelab.ops.resize import Crop, Shape, area_of, resize, scaled, shape_of, within
from stylelab.options import GENTLEST, Family, Recipe
from stylelab.painting.bars import picture_in
from stylelab.painting.finish import finish
from stylelab.painting.grain import grain
from stylelab.painting.painter import Batch, Painter
from stylelab.painting.pyramid import resolutions
from stylelab.soyo import asdm

PROBE_WITHIN = 12  # Frames. Those before the one that even pacing measures must wait in memory.
PROBE_SIDE = 256  # Of its previews' square. Smaller ones misjudge the balance.


def working_shape(shape: Shape, recipe: Recipe, family: Family) -> Shape:
    """The size at which a picture of this shape is painted, and followed."""
    if not recipe.footage:
        return shape
    if not recipe.brush:
        return scaled(shape, family.size)
    return min(shape, resolutions(recipe, shape)[-1], key=area_of)


@dataclass
class Film:
    clip: Clip
    painter: Painter
    timeline: Timeline
    window: int
    masks: Clip | None = None
    checkpoints: Checkpoints | None = None

    def __post_init__(self) -> None:
        self.recipe, self.family = self.painter.recipe, self.painter.backbone.family
        self.working = working_shape(self.clip.shape, self.recipe, self.family)
        self.resolutions = resolutions(self.recipe, self.working)

    def frames(self) -> Generator[Tensor, None, None]:
        """Each finished frame, in bytes, made as it is asked for."""
        # After an error the traceback would keep these readers, and their FFmpeg, alive.
        with closing(self.read()) as sources, closing(self.read_masks()) as masks:
            for frame, mask in zip(self.painted(sources), masks, strict=False):
                exposure, veil, blankness = frame.fade
                faded, source = veil + exposure * (frame.image - veil), from_levels(frame.source)
                share = (1 - blankness) * min(1, self.recipe.strength / GENTLEST)
                yield to_levels(finish(faded, source, frame.crop, mask, share))

    def painted(self, sources: Iterator[Frame]) -> Iterator[Frame]:
        """Pace the timeline, and then paint the frames."""
        frames = self.prepared(sources)
        if self.recipe.pacing == "asdm" and self.timeline.transitions():
            self.pace_by_asdm()
        if self.recipe.pacing == "even" and self.timeline.transitions():
            frames = self.pace_evenly(frames)
        if self.recipe.steady:
            return self.along_motion(frames)
        results = self.in_windows(frames, self.levels)
        return (replace(frame, image=from_levels(levels)) for frame, levels in results)

    def read_masks(self) -> Generator[Tensor | None, None, None]:
        yield from repeat(None) if self.masks is None else read_masks(self.masks, self.clip.shape)

    def read(self) -> Generator[Frame, None, None]:
        recipe, crop = self.recipe, Crop.whole(self.clip.shape)
        for number, source in enumerate(self.clip.frames()):
            image = on_white(source)
            if recipe.footage:
                crop = picture_in(image, crop)
            shape = working_shape(shape_of(crop.of(image)), recipe, self.family)
            yield Frame(number, to_levels(source), crop, resize(crop.of(image), shape).clamp(0, 1))

    def prepared(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        if self.recipe.footage or self.recipe.steady:
            frames = with_motion(frames)
        return fades.unfaded(frames) if self.recipe.footage else frames

    def pace_by_asdm(self) -> None:
        """Preview the whole clip, which is therefore read twice, and bend each transition."""
        with closing(self.read()) as sources:
            measured = self.in_windows(self.prepared(sources), self.style_distances)
            distances = np.stack([to_styles for _, to_styles in measured])
        for start in self.timeline.transitions():
            inside = self.timeline.during(start)
            linear = self.timeline.linear[inside] - start
            to_pair = distances[inside, start : start + 2]
            self.timeline.bend(start, asdm.mapped_alphas(linear, to_pair, self.recipe.asdm_lambda))

    @cached_property
    def signatures(self) -> Tensor:
        paintings = torch.stack(self.painter.paintings)
        return asdm.style_signature(paintings.to(self.painter.backbone.device))

    def style_distances(self, frames: Tensor, weights: Tensor) -> Tensor:
        steps = asdm.preview_steps(self.recipe.steps)
        previews = self.painter.paint(Batch(frames, weights, stop_after=steps))
        return asdm.style_distances(previews, self.signatures).cpu()

    def pace_evenly(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Measure each transition on previews of one early frame, and give the stream back."""
        early = list(islice(frames, min(len(self.clip) // 2, PROBE_WITHIN) + 1))
        image = early[-1].image
        if self.recipe.brush:  # The coarsest scale changes at the same pace as the whole.
            image = resize(image, within(shape_of(image), PROBE_SIDE)).clamp(0, 1)
        for start in self.timeline.transitions():
            alphas, changes = even.probe(partial(self.preview, image, start))
            self.timeline.bend(start, even.even_curve(alphas, changes, even.CURVE_POINTS))
        return chain(iter(early), frames)  # A spent iterator lets go of its list.

    def preview(self, image: Tensor, start: int, alphas: np.ndarray) -> Tensor:
        weights = self.timeline.weights(start + alphas)
        batch = Batch(image[None], weights, (), even.PROBE_STEPS, neighbours=False)
        return self.painter.paint(batch)

    def levels(self, frames: Tensor, weights: Tensor, *grains: Tensor) -> Tensor:
        """The painted frames in bytes, which take a quarter of the disk."""
        return to_levels(self.painter.paint(Batch(frames, weights, grains))).cpu()

    def paint(self, frame: Frame, grains: list[Tensor]) -> Tensor:
        inputs = frame.image[None], self.weights([frame]), *grains
        return from_levels(remembered(self.checkpoints, self.levels, *inputs)[0])

    def in_windows(self, frames: Iterator[Frame], compute: Callable) -> Iterator[tuple]:
        """Each frame with what `compute` makes of it, holding one window at a time."""
        held: list[Frame] = []
        for span, kept in windows(len(self.clip), self.window, self.recipe.overlap):
            held = [frame for frame in held if frame.number >= span.start]
            held += islice(frames, span.stop - span.start - len(held))
            results: list[Tensor] = []
            for _, alike in groupby(held, lambda frame: frame.crop):  # Bars can come and go.
                group = list(alike)
                images = [frame.image for frame in (group[:1] if self.clip.still else group)]
                inputs = torch.stack(images), self.weights(group)
                results += remembered(self.checkpoints, compute, *inputs)
            yield from zip(held[kept], results[kept], strict=True)

    def weights(self, frames: list[Frame]) -> Tensor:
        return self.timeline.weights(self.timeline.positions[[frame.number for frame in frames]])

    def along_motion(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Paint the key frames, each on the last, and make the others by moving their paint."""
        linear, seed, still = self.timeline.linear, self.painter.seed, self.clip.still
        last, rng = None, torch.Generator()
        for span in keys.spans(frames, linear, keys.STILL_ADVANCE if still else keys.ADVANCE):
            frame = span.frames[-1]
            if last is None or frame.motion is None or still:
                shapes = resolutions(self.recipe, shape_of(frame.image))
                grains = [grain(shape, rng.manual_seed(seed)) for shape in shapes]
                key = Key(frame.image, self.paint(frame, grains), grains, frame.image)
                rng.manual_seed(seed + 1)
            else:
                advance = np.ptp(linear[frame.number - len(span.frames) : frame.number + 1])
                moved = Propagation(last, span.of_last_key[-1], advance, rng)
                key = moved.key(frame.image, self.paint(frame, moved.with_strokes()))
            if last is not None:
                yield from in_betweens(span, last, key)
            yield replace(frame, image=key.painted)
            last = key
