"""The one thing that a film asks of the model: these frames, under these style weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from stylelab.film.windows import overlap_for, windows
from stylelab.painting.coats import Easel, Style
from stylelab.painting.painter import Painter
from stylelab.runtime import is_out_of_memory


@dataclass
class Renderer:
    easel: Easel
    paintings: list[Tensor]
    seed: int = 0
    faces: Tensor | None = None
    in_use: dict[int, Style] = field(default_factory=dict)
    window: int | None = None  # The most frames at once, if memory has run out with more.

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
        """With `stop_after`, previews made in so many steps. Running out of memory halves the
        number of frames that are painted together, from then on."""
        while True:
            size = min(len(weights), self.window or len(weights))
            try:
                return self.in_parts(size, frames, weights, grains, stop_after)
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
            self.window = size // 2
            self.easel.last_source = None

    def in_parts(
        self,
        size: int,
        frames: Tensor,
        weights: Tensor,
        grains: Sequence[Tensor],
        stop_after: int | None,
    ) -> Tensor:
        results = []
        for window in windows(len(weights), size, overlap_for(self.easel.recipe)):
            span = slice(window.span.start, window.span.stop)
            part = frames if len(frames) == 1 else frames[span]
            results.append(self.together(part, weights[span], grains, stop_after)[window.kept])
        return torch.cat(results)

    def together(
        self, frames: Tensor, weights: Tensor, grains: Sequence[Tensor], stop_after: int | None
    ) -> Tensor:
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
