"""Morph a whole clip, a window at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from stylelab.beyond.canvases import canvases
from stylelab.beyond.coats import Easel, Style
from stylelab.beyond.faces import find_faces
from stylelab.beyond.glance import can_glance
from stylelab.beyond.painter import Painter
from stylelab.film import even
from stylelab.film.resume import Checkpoints
from stylelab.film.steady import calmed, steadied
from stylelab.film.timeline import in_windows, style_weights, windows
from stylelab.media.clips import Clip
from stylelab.media.pixels import composite, on_white
from stylelab.soyo import asdm
from stylelab.soyo.pipeline import pair_weights

OVERLAP = 1
Curves = Callable[[int, np.ndarray], np.ndarray]  # From a transition and its frames to its curve.
PROBE_WITHIN = 100  # Frames; decoding to the middle of a film would delay the start.


@dataclass
class Job:
    easel: Easel
    clip: Clip
    styles: list[Tensor]
    window: int
    mask: Tensor | None
    checkpoints: Checkpoints
    seed: int = 0

    def __post_init__(self) -> None:
        self.backbone, self.recipe = self.easel.backbone, self.easel.recipe
        self.plan = windows(len(self.clip), self.window, OVERLAP * self.recipe.cross_frame)
        # A painting that is named twice is one style: a blend with itself must change nothing.
        self.order = [[*map(x.equal, self.styles)].index(True) for x in self.styles]
        self.skipped_calls = 0
        self.in_use: dict[int, Style] = {}

    def looks(self, used: list[int]) -> list[Style]:
        """Take up styles as they are needed, and forget the ones the clip has moved past."""
        known = self.in_use = {i: style for i, style in self.in_use.items() if i in used}
        for i in set(used) - known.keys():
            known[i] = self.easel.style(self.styles[i])
        return [known[i] for i in used]

    @cached_property
    def faces(self) -> Tensor | None:
        """Only a still's: in a video the detector would come and go, and the face flicker."""
        if self.clip.still and self.recipe.brush:
            return find_faces(on_white(next(self.clip.frames())))
        return None

    def render(
        self, frames: Sequence[Tensor], used: list[int], weights: Tensor, stop_after: int | None
    ) -> Tensor:
        images = torch.stack([*frames[: 1 if self.clip.still else None]])
        images, weights = images.to(self.backbone.device), weights.to(self.backbone.device)
        styles = self.looks(used)
        painter = Painter(self.easel, images, styles, weights, self.faces, self.seed, stop_after)
        return painter.paint()

    def inputs(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each frame as it is, and as the backbone is to see it."""
        seen = None
        for source in self.clip.frames():
            frame = on_white(source)
            seen = steadied(frame, seen) if self.recipe.steady and seen is not None else frame
            yield source, seen

    def stylised(
        self, frames: Sequence[Tensor], used: list[int], weights: Tensor, stop_after: int | None
    ) -> Tensor:
        """A still that holds its style all through a window is stylised once."""
        held = self.clip.still and (weights == weights[0]).all()
        needed = weights[:1] if held else weights
        self.skipped_calls += (len(weights) - len(needed)) * self.calls_per_frame(stop_after)
        return self.render(frames, used, needed, stop_after).expand(len(weights), -1, -1, -1)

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
                images = self.stylised(frames, used, weights, stop_after)
                done = list(map(keep, images[window.kept], sources[window.kept]))
                self.checkpoints.save(key, done)
            else:
                self.skipped_calls += len(frames) * self.calls_per_frame(stop_after)
            yield from zip(done, sources[window.kept], strict=True)

    def asdm(self, linear: np.ndarray) -> Curves:
        signatures = asdm.style_signature(torch.stack(self.styles).to(self.backbone.device))

        def measure(preview: Tensor, _: Tensor) -> Tensor:
            return asdm.style_distances(preview[None], signatures)[0].cpu()

        previews = self.each_window(linear, asdm.asdm_steps(self.recipe), measure)
        distances = np.stack([measured for measured, _ in previews])

        def curve(first: int, inside: np.ndarray) -> np.ndarray:
            to_first, to_second = distances[inside, first : first + 2].T
            middle = asdm.crossing(linear[inside] - first, to_first, to_second)
            return asdm.asdm_curve(middle, inside.sum(), self.recipe.asdm_lambda)

        return curve

    def even(self, linear: np.ndarray) -> Curves:
        index = min(len(self.clip) // 2, PROBE_WITHIN)
        frame = on_white(next(islice(self.clip.frames(), index, None)))

        def curve(first: int, _: np.ndarray) -> np.ndarray:
            def render(alphas: np.ndarray) -> Tensor:
                weights = pair_weights(torch.from_numpy(alphas).float())
                with self.easel.frames_apart():
                    pair = self.order[first : first + 2]
                    return self.render([frame], pair, weights, even.PROBE_STEPS)

            return even.even_curve(*even.probe(render), 257)

        return curve

    def paced(self, linear: np.ndarray) -> np.ndarray:
        """Bend each transition's positions by its own pacing curve."""
        positions, starts = linear.copy(), np.unique(linear[linear % 1 > 0].astype(int)).tolist()
        transitions = [i for i in starts if self.order[i] != self.order[i + 1]]
        if self.recipe.pacing != "linear" and transitions:
            curve = {"asdm": self.asdm, "even": self.even}[self.recipe.pacing](linear)
            for first in transitions:
                inside = (first <= linear) & (linear <= first + 1)
                alphas = even.follow(curve(first, inside), linear[inside] - first)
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

    @cached_property
    def coats(self) -> int:
        return len(canvases(self.recipe.brush, self.clip.shape))

    @property
    def calls_to_invert(self) -> int:
        """A glance leaves the UNet before its end, and so is not counted."""
        return 0 if can_glance(self.recipe) else self.recipe.steps

    def calls_per_frame(self, stop_after: int | None) -> int:
        first_is_known = self.clip.still or (bool(stop_after) and len(self.plan) == 1)
        inverting = (self.coats - first_is_known) * self.calls_to_invert
        return inverting + self.coats * (stop_after or self.recipe.steps)

    def planned_calls(self) -> int:
        """About how many images will pass through the UNet, to estimate the time by."""
        count = sum(len(window.span) for window in self.plan)
        a_probe = self.coats * min(self.recipe.steps, even.PROBE_STEPS)
        extra = {
            "even": self.calls_to_invert + even.PROBES * a_probe * (len(self.styles) - 1),
            "asdm": count * self.calls_per_frame(asdm.asdm_steps(self.recipe)),
            "linear": 0,
        }
        paced = extra[self.recipe.pacing] if len(self.styles) > 1 else 0
        styles = self.coats * self.calls_to_invert * len(self.styles)
        return styles + count * self.calls_per_frame(None) + paced
