"""The one thing that a film asks of the model: these frames, under these style weights."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from stylelab.beyond.coats import Easel, Style
from stylelab.beyond.painter import Painter

# From (N, 3, H, W) frames and (N, styles) weights to N results. A lone frame is given every row.
Render = Callable[[Tensor, Tensor], Tensor]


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

    def __call__(self, frames: Tensor, weights: Tensor, stop_after: int | None = None) -> Tensor:
        """With `stop_after`, previews made in so many steps."""
        count, device = len(weights), self.easel.backbone.device
        used = weights.any(0).nonzero()[:, 0].tolist()
        if len(frames) == 1 and (weights == weights[0]).all():  # The results would all be alike.
            weights = weights[:1]
        frames, weights = frames.to(device), weights[:, used].to(device)
        styles = self.styles(used)
        painter = Painter(self.easel, frames, styles, weights, self.faces, self.seed, stop_after)
        return painter.paint().expand(count, -1, -1, -1)
