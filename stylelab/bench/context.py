"""What the rows of one run share: its settings, its backbone and its inversions."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from stylelab.bench.baselines import STYLEID
from stylelab.models.backbone import Backbone
from stylelab.models.loading import load_backbone
from stylelab.options import Recipe
from stylelab.painting.passes import go_up
from stylelab.runtime import clock, digest
from stylelab.soyo.ddim import Inversion

KEPT_BYTES = 6e9  # Of inversions; about ten of Stable Diffusion's at 512 px.
KEPT_COUNT = 100  # However small they are.


def bytes_of(inversion: Inversion) -> int:
    return sum(tokens.nbytes for tokens in inversion.tokens.values())


class SharedInversions:
    """Inverts each clip and style once. A row that reuses one is still charged for its time."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[Inversion, float]] = {}  # From the least recently used.
        self.saved_seconds = 0.0

    def __call__(
        self, model: Backbone, images: Tensor, recipe: Recipe, video: bool = False
    ) -> Inversion:
        video = video and recipe.cross_frame and len(images) > 1
        key = digest(images, recipe.steps, video, model.prompt.dtype)
        if key in self.known:
            inversion, seconds = self.known.pop(key)
            self.saved_seconds += seconds
        else:
            start = clock(model.device)
            enough_for_all = Recipe(recipe.steps, layers=STYLEID.layers)
            inversion = go_up(model, images, enough_for_all, video)
            seconds = clock(model.device) - start
        self.known[key] = inversion, seconds
        room = min(KEPT_COUNT, KEPT_BYTES * len(images) / bytes_of(inversion))
        while len(self.known) > room:
            del self.known[next(iter(self.known))]
        return inversion

    def forget_clips(self) -> None:
        for key, (inversion, _) in list(self.known.items()):
            if len(inversion.images) > 1:
                del self.known[key]


@dataclass
class Context:
    settings: dict[str, Any]
    device: torch.device
    invert: SharedInversions = field(default_factory=SharedInversions)
    remarks: dict[str, Any] = field(default_factory=dict)  # What a method adds to its stored row.

    @property
    def model(self) -> Backbone:
        return load_backbone(self.settings["model"], self.device)
