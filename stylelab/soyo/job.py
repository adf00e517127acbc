"""Morph a whole clip, a window at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stylelab.media.clips import Clip
from stylelab.media.pixels import composite, on_white
from stylelab.options import Recipe
from stylelab.soyo import pacing
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.checkpoints import Checkpoints
from stylelab.soyo.pipeline import Inversion, invert, stylise
from stylelab.soyo.timeline import Window, in_windows, style_weights, windows

OVERLAP = 2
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
        self.skipped_calls = 0
        self.inverted_styles: dict[int, Inversion] = {}
        self.inverted_window: dict[range | None, Inversion] = {}

    def looks(self, used: list[int]) -> list[Inversion]:
        """Invert styles as they are needed, and forget the ones the clip has moved past."""
        known = self.inverted_styles = {i: x for i, x in self.inverted_styles.items() if i in used}
        for i in set(used) - known.keys():
            known[i] = self.invert(self.backbone, self.styles[i][None], self.recipe)
        return [known[i] for i in used]

    def content(self, window: Window, frames: list[Tensor]) -> Inversion:
        """The last inversion is kept: it serves pacing and sampling, and all of a still."""
        key = None if self.clip.still else window.span
        if key not in self.inverted_window:
            self.inverted_window.clear()
            images = torch.stack([on_white(f) for f in frames[: 1 if self.clip.still else None]])
            self.inverted_window[key] = self.invert(self.backbone, images, self.recipe, video=True)
        return self.inverted_window[key].repeated(len(frames))

    def each_window(
        self, stage: str, positions: np.ndarray, work: Callable[..., list[Tensor]]
    ) -> Iterator[list[Tensor]]:
        """`work(frames, content, looks, weights)` for each window, unless it was done before."""
        for window, frames in zip(
            self.plan, in_windows(self.clip.frames(), self.plan), strict=True
        ):
            used, weights = style_weights(positions[window.span])
            key = self.checkpoints.key(stage, window, used, weights, *frames)
            if (done := self.checkpoints.load(key)) is None:
                weights, looks = weights.to(self.backbone.device), self.looks(used)
                done = work(frames, self.content(window, frames), looks, weights)[window.kept]
                self.checkpoints.save(key, done)
            else:
                self.skipped_calls += len(frames) * self.calls_per_frame(stage)
            yield done

    def asdm(self, linear: np.ndarray) -> Callable[[int, np.ndarray], np.ndarray]:
        model, steps = self.backbone, pacing.asdm_steps(self.recipe)
        signatures = pacing.style_signature(torch.stack(self.styles).to(model.device))

        def measure(_: list[Tensor], *inputs: Any) -> list[Tensor]:
            previews = pacing.presample(model, *inputs, self.recipe, steps)  # type: ignore[call-arg]
            return list(pacing.style_distances(previews, signatures).cpu())

        distances = np.concatenate(list(self.each_window("asdm", linear, measure)))

        def curve(first: int, inside: np.ndarray) -> np.ndarray:
            middle = pacing.crossing(
                linear[inside] - first, *distances[inside, first : first + 2].T
            )
            return pacing.asdm_curve(middle, inside.sum(), self.recipe.asdm_lambda)

        return curve

    def even(self, linear: np.ndarray) -> Callable[[int, np.ndarray], np.ndarray]:
        frame = next(islice(self.clip.frames(), min(len(self.clip) // 2, PROBE_WITHIN), None))
        probe = self.content(Window(range(0), slice(0)), [frame])
        alone = replace(self.recipe, cross_frame=False)

        def curve(first: int, _: np.ndarray) -> np.ndarray:
            changes = pacing.probe_changes(
                self.backbone, probe, self.looks([first, first + 1]), alone
            )
            return pacing.even_curve(changes, 257)

        return curve

    def paced(self, linear: np.ndarray) -> np.ndarray:
        """Bend each transition's positions by its own pacing curve."""
        positions, transitions = linear.copy(), np.unique(linear[linear % 1 > 0].astype(int))
        if self.recipe.pacing != "linear" and len(transitions):
            curve = {"asdm": self.asdm, "even": self.even}[self.recipe.pacing](linear)
            for first in transitions.tolist():
                inside = (first <= linear) & (linear <= first + 1)
                positions[inside] = first + pacing.follow(
                    curve(first, inside), linear[inside] - first
                )
        return positions

    def frames(self, positions: np.ndarray) -> Iterator[Tensor]:
        def render(frames: list[Tensor], *inputs: Any) -> list[Tensor]:
            height, width = self.clip.shape
            images = stylise(self.backbone, *inputs, self.recipe)[..., :height, :width].cpu()  # type: ignore[call-arg]
            whole = (
                composite(x, frame, self.mask) for x, frame in zip(images, frames, strict=True)
            )
            return [(image * 255).round().byte() for image in whole]

        for done in self.each_window("frames", positions, render):
            yield from (frame / 255 for frame in done)

    def calls_per_frame(self, stage: str) -> int:
        inverts = not self.clip.still and (stage == "frames" or len(self.plan) > 1)
        sampling = pacing.asdm_steps(self.recipe) if stage == "asdm" else self.recipe.steps
        return sampling + inverts * self.recipe.steps

    def planned_calls(self) -> int:
        """About how many images will pass through the UNet, to estimate the time by."""
        steps, count = self.recipe.steps, sum(len(window.span) for window in self.plan)
        probes = steps + pacing.PROBES * min(steps, pacing.PROBE_STEPS) * (len(self.styles) - 1)
        extra = {"even": probes, "asdm": count * self.calls_per_frame("asdm"), "linear": 0}
        paced = extra[self.recipe.pacing] if len(self.styles) > 1 else 0
        return steps * len(self.styles) + count * self.calls_per_frame("frames") + paced
