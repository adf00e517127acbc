"""Morph a whole clip, a window at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from stylelab.media.clips import Clip
from stylelab.media.pixels import composite, on_white
from stylelab.options import Recipe
from stylelab.soyo import pacing
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.checkpoints import Checkpoints
from stylelab.soyo.pipeline import Inversion, invert, pair_weights, stylise
from stylelab.soyo.steady import calmed, steadied
from stylelab.soyo.timeline import in_windows, style_weights, windows

OVERLAP = 1
Curves = Callable[[int, np.ndarray], np.ndarray]  # From a transition and its frames to its curve.
PROBE_WITHIN = 100  # Frames; decoding to the middle of a film would delay the start.


@dataclass
class Job:
    backbone: Backbone
    clip: Clip
    styles: list[Tensor]
    recipe: Recipe
    window: int
    mask: Tensor | None
    checkpoints: Checkpoints
    invert: Callable[..., Inversion] = invert  # The benchmark passes one that shares its work.

    def __post_init__(self) -> None:
        self.plan = windows(len(self.clip), self.window, OVERLAP * self.recipe.cross_frame)
        # A painting that is named twice is one style: a blend with itself must change nothing.
        self.order = [[*map(x.equal, self.styles)].index(True) for x in self.styles]
        self.skipped_calls = 0
        self.inverted_styles: dict[int, Inversion] = {}
        self.inverted_window: dict[range | None, Inversion] = {}

    def looks(self, used: list[int]) -> list[Inversion]:
        """Invert styles as they are needed, and forget the ones the clip has moved past."""
        known = self.inverted_styles = {i: x for i, x in self.inverted_styles.items() if i in used}
        for i in set(used) - known.keys():
            known[i] = self.invert(self.backbone, self.styles[i][None], self.recipe)
        return [known[i] for i in used]

    def content(self, span: range, frames: Sequence[Tensor]) -> Inversion:
        """The last inversion is kept: it serves pacing and sampling, and all of a still."""
        key = None if self.clip.still else span
        if key not in self.inverted_window:
            self.inverted_window.clear()
            images = torch.stack([*frames[: 1 if self.clip.still else None]])
            self.inverted_window[key] = self.invert(self.backbone, images, self.recipe, video=True)
        return self.inverted_window[key]

    def inputs(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each frame as it is, and as the backbone is to see it."""
        seen = None
        for source in self.clip.frames():
            frame = on_white(source)
            seen = steadied(frame, seen) if self.recipe.steady and seen is not None else frame
            yield source, seen

    def stylised(
        self, content: Inversion, looks: list[Inversion], weights: Tensor, stop_after: int | None
    ) -> Tensor:
        """A still that holds its style all through a window is stylised once."""
        held = self.clip.still and (weights == weights[0]).all()
        needed = (weights[:1] if held else weights).to(self.backbone.device)
        self.skipped_calls += (len(weights) - len(needed)) * self.calls_per_frame(stop_after)
        images = stylise(self.backbone, content, looks, needed, self.recipe, stop_after)
        return images.expand(len(weights), -1, -1, -1)

    def each_window(
        self,
        positions: np.ndarray,
        stop_after: int | None,
        keep: Callable[[Tensor, Tensor], Tensor],
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """`keep(stylised, source)` of every frame, with its source. A window that was done before
        is read back."""
        for window, pairs in zip(self.plan, in_windows(self.inputs(), self.plan), strict=True):
            sources, frames = zip(*pairs, strict=True)
            used, weights = style_weights(positions[window.span], self.order)
            key = self.checkpoints.key(stop_after, window, used, weights, *sources, frames[0])
            if (done := self.checkpoints.load(key)) is None:
                looks, content = self.looks(used), self.content(window.span, frames)
                images = self.stylised(content, looks, weights, stop_after)
                done = list(map(keep, images[window.kept], sources[window.kept]))
                del content, looks  # Or two windows' records would be held at once.
                self.checkpoints.save(key, done)
            else:
                self.skipped_calls += len(frames) * self.calls_per_frame(stop_after)
            yield from zip(done, sources[window.kept], strict=True)

    def asdm(self, linear: np.ndarray) -> Curves:
        signatures = pacing.style_signature(torch.stack(self.styles).to(self.backbone.device))

        def measure(preview: Tensor, _: Tensor) -> Tensor:
            return pacing.style_distances(preview[None], signatures)[0].cpu()

        previews = self.each_window(linear, pacing.asdm_steps(self.recipe), measure)
        distances = np.stack([measured for measured, _ in previews])

        def curve(first: int, inside: np.ndarray) -> np.ndarray:
            to_first, to_second = distances[inside, first : first + 2].T
            middle = pacing.crossing(linear[inside] - first, to_first, to_second)
            return pacing.asdm_curve(middle, inside.sum(), self.recipe.asdm_lambda)

        return curve

    def even(self, linear: np.ndarray) -> Curves:
        index = min(len(self.clip) // 2, PROBE_WITHIN)
        frame = on_white(next(islice(self.clip.frames(), index, None)))
        still = self.content(range(index, index + 1), [frame])
        alone = replace(self.recipe, cross_frame=False)

        def curve(first: int, _: np.ndarray) -> np.ndarray:
            looks = self.looks(self.order[first : first + 2])

            def render(alphas: np.ndarray) -> Tensor:
                weights = pair_weights(torch.from_numpy(alphas).to(still.images))
                return stylise(self.backbone, still, looks, weights, alone, pacing.PROBE_STEPS)

            return pacing.even_curve(*pacing.probe(render), 257)

        return curve

    def paced(self, linear: np.ndarray) -> np.ndarray:
        """Bend each transition's positions by its own pacing curve."""
        positions, starts = linear.copy(), np.unique(linear[linear % 1 > 0].astype(int)).tolist()
        transitions = [i for i in starts if self.order[i] != self.order[i + 1]]
        if self.recipe.pacing != "linear" and transitions:
            curve = {"asdm": self.asdm, "even": self.even}[self.recipe.pacing](linear)
            for first in transitions:
                inside = (first <= linear) & (linear <= first + 1)
                alphas = pacing.follow(curve(first, inside), linear[inside] - first)
                positions[inside] = first + alphas
        return positions

    def frames(self, positions: np.ndarray, linear: np.ndarray) -> Iterator[Tensor]:
        """`linear` is the positions before pacing: how fast the look changes to the eye."""

        def finish(image: Tensor, source: Tensor) -> Tensor:
            return (composite(image.cpu(), source, self.mask) * 255).round().byte()

        pairs = ((x / 255, source) for x, source in self.each_window(positions, None, finish))
        if self.recipe.steady:
            return ((x * 255).round() / 255 for x in calmed(pairs, linear.tolist(), self.mask))
        return (frame for frame, _ in pairs)

    def calls_per_frame(self, stop_after: int | None) -> int:
        inverts = not self.clip.still and (not stop_after or len(self.plan) > 1)
        return (stop_after or self.recipe.steps) + inverts * self.recipe.steps

    def planned_calls(self) -> int:
        """About how many images will pass through the UNet, to estimate the time by."""
        steps, count = self.recipe.steps, sum(len(window.span) for window in self.plan)
        probes = steps + pacing.PROBES * min(steps, pacing.PROBE_STEPS) * (len(self.styles) - 1)
        extra = {
            "even": probes,
            "asdm": count * self.calls_per_frame(pacing.asdm_steps(self.recipe)),
            "linear": 0,
        }
        paced = extra[self.recipe.pacing] if len(self.styles) > 1 else 0
        return steps * len(self.styles) + count * self.calls_per_frame(None) + paced
