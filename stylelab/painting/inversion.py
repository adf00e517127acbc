"""Invert each painting once at each size, and a clip's frames once for pacing and for painting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Policy, dilated, own_frame
from stylelab.ops.resize import Shape, resize, shape_of, side_of, with_area
from stylelab.options import Recipe
from stylelab.painting import pyramid
from stylelab.runtime import digest
from stylelab.soyo import ddim
from stylelab.soyo.ddim import Inversion

SIDE_STEP = 16  # Styles are sized in these steps, so that all shapes of photo share an inversion.
MOST_RECENT = 8  # Inversions of a single step, each of about 10 MB.
RECENT: dict[tuple[Backbone, str], Inversion] = {}  # From the least recently used.


@dataclass
class InversionCache:
    backbone: Backbone
    recipe: Recipe
    paintings: Sequence[Tensor]
    shared: Callable[..., Inversion] | None  # What to call in place of `ddim.invert`.
    styles: dict[tuple[int, Shape], Inversion] = field(default_factory=dict)
    frames: Inversion | None = None

    @property
    def own(self) -> Policy:
        return partial(dilated, keys=self.recipe.keys) if self.recipe.keys else own_frame

    def invert(self, images: Tensor, attention: Policy = own_frame, keep: bool = True) -> Inversion:
        """Invert under the recipe. With `keep`, record the features that injection needs."""
        recipe = self.recipe
        timesteps = self.backbone.schedule.timesteps(recipe.steps, recipe.skip_first)
        invert = ddim.record_features if recipe.single_step else self.shared or ddim.invert
        return invert(self.backbone, images, timesteps, attention, recipe.injected if keep else 0)

    def recent(self, painting: Tensor) -> Inversion:
        """Invert it, unless one of the last calls did: a slider asks for the same one again."""
        key = self.backbone, digest(painting, painting.shape, self.recipe.injected, self.own)
        RECENT[key] = RECENT.pop(key) if key in RECENT else self.invert(painting, self.own)
        while len(RECENT) > MOST_RECENT:
            del RECENT[next(iter(RECENT))]
        return RECENT[key]

    def of_frames(self, images: Tensor, attention: Policy, keep: bool) -> Inversion:
        if self.frames is None or not self.frames.images.equal(images):
            self.frames = None  # Or two windows' records would be held at once.
            self.frames = self.invert(images, attention, keep)
        return self.frames

    def of_styles(self, used: list[int], frames: Tensor) -> list[Inversion]:
        """The used paintings, inverted at about the frames' area. The others are forgotten."""
        shape = shape_of(self.paintings[0])
        if self.recipe.brush:
            side = SIDE_STEP * max(1, round(side_of(shape_of(frames)) / SIDE_STEP))
            shape = with_area(shape, min(side, pyramid.FULL) ** 2)
        self.styles = {key: known for key, known in self.styles.items() if key[0] in used}
        new = [index for index in used if (index, shape) not in self.styles]
        pictures = [resize(self.paintings[i], shape).clamp(0, 1)[None].to(frames) for i in new]
        if self.recipe.single_step:
            inversions = [self.recent(picture) for picture in pictures]
        elif not new or self.shared:
            inversions = [self.invert(picture) for picture in pictures]
        elif self.frames is None and frames.shape == pictures[0].shape:
            # A card takes little longer for three pictures than for one.
            *inversions, self.frames = self.invert(torch.cat([*pictures, frames])).one_by_one()
        else:
            inversions = self.invert(torch.cat(pictures)).one_by_one()
        for index, inversion in zip(new, inversions, strict=True):
            self.styles[index, shape] = inversion
        return [self.styles[index, shape] for index in used]
