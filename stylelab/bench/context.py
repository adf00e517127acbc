"""What the rows of one run share: its settings, its backbone and its inversions."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from stylelab.bench.baselines import LAYERS
from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Policy, own_frame
from stylelab.models.loading import load_backbone
from stylelab.runtime import clock, digest
from stylelab.soyo import ddim
from stylelab.soyo.ddim import Inversion

KEPT_BYTES = 6e9  # Of inversions; about ten of Stable Diffusion's at 512 px.
KEPT_COUNT = 100  # However small they are.


class SharedInversions:
    """Inverts each clip and style once. A row that reuses one is still charged for its time."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[Inversion, float]] = {}  # From the least recently used.
        self.saved_seconds = 0.0

    def __call__(
        self, model: Backbone, images: Tensor, timesteps: list[int], attention: Policy, _: int
    ) -> Inversion:
        """`ddim.invert`, which records enough layers for every row."""
        together = attention is not own_frame and len(images) > 1
        key = digest(images, timesteps, together, model.prompt.dtype)
        if key in self.known:
            inversion, seconds = self.known.pop(key)
            self.saved_seconds += seconds
        else:
            start = clock(model.device)
            inversion = ddim.invert(model, images, timesteps, attention, LAYERS)
            seconds = clock(model.device) - start
        self.known[key] = inversion, seconds
        size = sum(tokens.nbytes for tokens in inversion.tokens.values()) / len(images)
        while len(self.known) > min(KEPT_COUNT, KEPT_BYTES / size):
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
