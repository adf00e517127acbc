"""The one thing that a film asks of the model: these frames, under these style weights."""

from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from stylelab.beyond.coats import Easel, Style
from stylelab.beyond.painter import Painter


class Render(Protocol):
    def __call__(self, frames: Tensor, weights: Tensor, /, *grains: Tensor) -> Tensor:
        """N results for (N, 3, H, W) frames and (N, styles) weights. A lone frame is given every
        row. `grains` take the place of the seed's, on the canvases of their shapes."""


@dataclass
class Renderer:
    easel: Easel
    paintings: list[Tensor]
    seed: int = 0
    faces: Tensor | None = None
    in_use: dict[int, Style] = field(default_factory=dict)

    def styles(self, wanted: list[int]) -> list[Style]:
        """Take up styles as they are needed, and forget the ones the clip has moved past."""
        self.in_use = {index: self.in_use[index] for index in wanted if index in self.in_use}
        for index in wanted:
            if index not in self.in_use:
                self.in_use[index] = self.easel.style(self.paintings[index])
        return [self.in_use[index] for index in wanted]

    def __call__(
        self, frames: Tensor, weights: Tensor, *grains: Tensor, stop_after: int | None = None
    ) -> Tensor:
        """With `stop_after`, previews made in so many steps."""
        count, device = len(weights), self.easel.backbone.device
        used = weights.any(0).nonzero()[:, 0].tolist()
        if len(frames) == 1 and (weights == weights[0]).all():  # The results would all be alike.
            weights = weights[:1]
        frames, weights = frames.to(device), weights[:, used].to(device)
        styles = self.styles(used)
        painter = Painter(
            self.easel, frames, styles, weights, self.faces, self.seed, stop_after, grains
        )
        return painter.paint().expand(count, -1, -1, -1)
