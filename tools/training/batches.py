"""What the pipeline is given to stylise: pairs of frames, and a style for each pair.

Every frame is a window on a slightly larger scene, and its style is the middle of a larger
painting. In a copy the scene is that painting, so we know what the result should be and where
each query should look. In a shift both frames show one scene, so their results should agree.
"""

from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from stylelab.painting.grain import grain
from tools.training.bank import CONTENT, Bank, Role
from tools.training.plan import Layout
from tools.training.views import TOKEN, Corner, spoiled, window

MARGIN = 32  # How much larger a scene is than a frame, in pixels.
MIDDLE = (MARGIN // 2, MARGIN // 2)
# A negative draw means none, so some frames have no grain and some no sensor noise.
GRAIN, SENSOR_NOISE = (-0.012, 0.032), (-0.006, 0.008)


@dataclass(frozen=True)
class Frame:
    source: Tensor  # What the pipeline is given.
    subject: Tensor  # What the result should still show: the source before it was degraded.
    corner: Corner  # Where it lies in its scene.


@dataclass(frozen=True)
class Batch:
    """Frames 2i and 2i + 1 have style i. The copies come first, and then the shifts."""

    layout: Layout
    sources: Tensor
    subjects: Tensor
    corners: list[Corner]
    styles: Tensor

    @property
    def weights(self) -> Tensor:
        """The pipeline's (frames, styles) blend, with a single one in each row."""
        return per_frame(torch.eye(self.layout.pairs, device=self.styles.device))


def per_frame(per_pair: Tensor) -> Tensor:
    return per_pair.repeat_interleave(2, dim=0)


def grainy(scene: Tensor, rng: Random) -> Tensor:
    amount = max(0, rng.uniform(*GRAIN))
    return scene + amount * grain((scene.shape[-2], scene.shape[-1])).to(scene)


def film(scene: Tensor, subject: Tensor, rng: Random, stride: int = 1) -> Frame:
    """A random window on the scene, whose corner is a multiple of `stride`."""
    size = scene.shape[-1] - MARGIN
    corner = (rng.randrange(0, MARGIN + 1, stride), rng.randrange(0, MARGIN + 1, stride))
    source = window(scene, corner, size)
    noise = max(0, rng.uniform(*SENSOR_NOISE)) * torch.randn_like(source)
    return Frame((source + noise).clamp(0, 1), window(subject, corner, size), corner)


def draw_batch(bank: Bank, style: Role, layout: Layout, rng: Random) -> Batch:
    scene_size = layout.size + MARGIN
    paintings = bank.views(style, layout.pairs, scene_size, rng)
    frames = []
    for painting in per_frame(paintings[: layout.copies]):
        scene = spoiled(painting, bank.view(CONTENT, scene_size, rng), rng)
        frames.append(film(grainy(scene, rng), painting, rng, stride=TOKEN))
    for _ in range(layout.shifts):
        photo = bank.view(CONTENT, scene_size, rng)
        scene = grainy(photo, rng)  # The grain moves with the scene.
        frames += [film(scene, photo, rng), film(scene, photo, rng)]
    for _ in range(2 * layout.unrelated):
        photo = bank.view(CONTENT, scene_size, rng)
        frames.append(film(grainy(photo, rng), photo, rng))
    return Batch(
        layout,
        sources=torch.stack([frame.source for frame in frames]),
        subjects=torch.stack([frame.subject for frame in frames]),
        corners=[frame.corner for frame in frames],
        styles=window(paintings, MIDDLE, layout.size),
    )
