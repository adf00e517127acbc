"""Bend a timeline's transitions. A pacing curve is alpha at evenly spaced moments, from 0 to 1."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from stylelab.film import even
from stylelab.film.frames import Frame, Render
from stylelab.film.renderer import Renderer
from stylelab.film.timeline import Timeline
from stylelab.ops.resize import resize, shape_of, within
from stylelab.soyo import asdm

Curves = Callable[[int], np.ndarray]  # From the position at which a transition starts to its curve.

PROBE_SIDE = 256  # Of the previews' square. Smaller ones misjudge the balance.
CURVE_POINTS = 257  # Enough that straight lines between them pass for the smooth curve.
DIGITS = 9  # Rounding keeps a frame that should be pure from needing a second style.


def paced(timeline: Timeline, curves: Curves) -> Timeline:
    positions = timeline.linear.copy()
    for start in timeline.transitions():
        curve, inside = curves(start), timeline.during(start)
        alphas = np.interp(timeline.linear[inside] - start, np.linspace(0, 1, len(curve)), curve)
        positions[inside] = start + alphas.round(DIGITS)
    return replace(timeline, positions=positions)


def even_curves(timeline: Timeline, renderer: Renderer, image: Tensor) -> Curves:
    """Each transition is measured on previews of this one image."""
    if renderer.easel.recipe.brush:  # A first coat changes at the same pace as the whole.
        image = resize(image, within(shape_of(image), PROBE_SIDE)).clamp(0, 1)

    def curve(start: int) -> np.ndarray:
        def preview(alphas: np.ndarray) -> Tensor:
            with renderer.easel.frames_apart():
                weights = timeline.weights(start + alphas)
                return renderer(image[None], weights, stop_after=even.PROBE_STEPS)

        alphas, changes = even.probe(preview)
        return even.even_curve(alphas, changes, CURVE_POINTS)

    return curve


def preview_distances(renderer: Renderer) -> Render:
    """Renders ASDM's early previews, and gives their distances to each style in their place."""
    easel = renderer.easel
    signatures = asdm.style_signature(torch.stack(renderer.paintings).to(easel.backbone.device))

    def measure(frames: Tensor, weights: Tensor, *grains: Tensor) -> Tensor:
        steps = asdm.preview_steps(easel.recipe.steps)
        previews = renderer(frames, weights, *grains, stop_after=steps)
        return asdm.style_distances(previews, signatures).cpu()

    return measure


def asdm_curves(timeline: Timeline, measured: Iterable[Frame], asdm_lambda: float) -> Curves:
    """`measured` is the whole clip, rendered by `preview_distances`."""
    distances = np.stack([frame.image for frame in measured])

    def curve(start: int) -> np.ndarray:
        inside = timeline.during(start)
        to_first, to_second = distances[inside, start : start + 2].T
        alpha_mid = asdm.crossing(timeline.linear[inside] - start, to_first, to_second)
        return asdm.asdm_curve(alpha_mid, inside.sum(), asdm_lambda)

    return curve
