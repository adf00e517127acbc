"""SOYO's two passes (the paper's Fig. 3): invert to noise, then sample back under the styles."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Layer, Policy, last_decoder_layers
from stylelab.models.schedule import CLEAN
from stylelab.ops.resize import shape_of
from stylelab.options import Recipe
from stylelab.soyo.adain import dual_adain
from stylelab.soyo.attention import BLENDS, cross_frame, own_frame


@dataclass(frozen=True)
class Inversion:
    """The way from images to noise. Q, K and V are all linear in a layer's input tokens, so
    those are recorded in their place: half the memory of a style's keys and values."""

    images: Tensor
    latents: dict[int, Tensor]  # By timestep, from CLEAN upwards.
    tokens: dict[tuple[int, str], Tensor]  # By timestep and layer.

    def repeated(self, count: int) -> "Inversion":
        """One image as `count` frames, without copying it; that many stay as they are."""
        return Inversion(
            self.images.expand(count, -1, -1, -1),
            {t: z.expand(count, -1, -1, -1) for t, z in self.latents.items()},
            {key: x.expand(count, -1, -1) for key, x in self.tokens.items()},
        )


@dataclass(frozen=True)
class Step:
    t: int
    clean: Tensor  # The x_0 predicted at t.
    latent: Tensor  # z after the step.


def visited(backbone: Backbone, recipe: Recipe) -> list[int]:
    """The timesteps of a recipe, from least to most noise."""
    if recipe.skip_first:  # The usual schedule begins with a step to t = 1, which moves nothing.
        return backbone.schedule.timesteps(recipe.steps + 1)[1:]
    return backbone.schedule.timesteps(recipe.steps)


@torch.no_grad()
def invert(
    backbone: Backbone,
    images: Tensor,
    recipe: Recipe,
    video: bool = False,
    timesteps: Sequence[int] = (),
) -> Inversion:
    """DDIM inversion of (N, 3, H, W). Only the frames of a `video` attend to each other."""
    recorded = last_decoder_layers(backbone.unet, recipe.layers) if recipe.injection else []
    attention = cross_frame if video and recipe.cross_frame else own_frame
    latents, tokens = {CLEAN: backbone.encode(images)}, {}

    def record(t: int, layer: Layer) -> Tensor:
        if layer.name in recorded:
            tokens[t, layer.name] = layer.tokens
        return attention(layer)

    for t, to in pairwise([CLEAN, *(timesteps or visited(backbone, recipe))]):
        # The UNet is asked about the destination, which is where sampling will ask.
        epsilon = backbone.noise(latents[t], to, partial(record, to))
        latents[to] = backbone.schedule.move(latents[t], epsilon, t, to)
    return Inversion(images.to(backbone.device), latents, tokens)


def injection(
    content: Inversion, styles: Sequence[Inversion], weights: Tensor, recipe: Recipe, t: int
) -> Policy:
    recorded = [name for when, name in styles[0].tokens if when == t]  # In the order they run.

    def policy(layer: Layer) -> Tensor:
        if not recipe.injection or layer.name not in recorded[-recipe.layers :]:
            return cross_frame(layer) if recipe.cross_frame else own_frame(layer)
        key = t, layer.name
        source = content.tokens[key] if recipe.gamma else layer.tokens
        if 0 < recipe.gamma < 1:  # StyleID's gamma Q_c + (1 - gamma) Q, before the projection.
            source = torch.lerp(layer.tokens, source, recipe.gamma)
        paintings = replace(layer, tokens=torch.cat([style.tokens[key] for style in styles]))
        q = replace(layer, tokens=source).q
        styled = BLENDS[recipe.blend](q, paintings, weights, recipe.temperature)
        if recipe.strength == 0.5:
            return styled
        return torch.lerp(own_frame(layer), styled, 2 * recipe.strength)

    return policy


def sample(
    backbone: Backbone,
    content: Inversion,
    styles: Sequence[Inversion],
    weights: Tensor,
    recipe: Recipe,
) -> Iterator[Step]:
    """Denoise the content under the styles, a step at a time. `weights` is (frames, styles)."""
    timesteps = list(reversed(content.latents))
    z = content.latents[timesteps[0]]
    for t, to in pairwise(timesteps):
        if recipe.adain and t >= recipe.adain_until:
            paintings = torch.cat([style.latents[t] for style in styles])
            z = torch.lerp(z, dual_adain(z, paintings, weights), min(1, 2 * recipe.strength))
        epsilon = backbone.noise(z, t, injection(content, styles, weights, recipe, t))
        clean = backbone.schedule.predict_clean(z, epsilon, t)
        z = backbone.schedule.move(z, epsilon, t, to)
        yield Step(t, clean, z)


def stylise(
    backbone: Backbone,
    content: Inversion,
    styles: Sequence[Inversion],
    weights: Tensor,
    recipe: Recipe,
    stop_after: int | None = None,
) -> Tensor:
    """`sample` and decode. A lone content image is given every row of `weights`.

    With `stop_after`, the frames are a preview: the x_0 predicted after so many steps.
    """
    steps = sample(backbone, content.repeated(len(weights)), styles, weights, recipe)
    [last] = deque(islice(steps, stop_after), maxlen=1)
    return backbone.decode(last.clean if stop_after else last.latent, shape_of(content.images))


def pair_weights(alphas: Tensor) -> Tensor:
    """Alpha 0 is the first style and 1 the second."""
    return torch.stack([1 - alphas, alphas], dim=1)
