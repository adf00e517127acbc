"""SOYO's two passes, up to noise and back down, as a `Recipe` sets them."""

from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Layer, Policy, in_layers, last_decoder_layers, own_frame
from stylelab.models.schedule import CLEAN
from stylelab.options import Recipe
from stylelab.painting.dials import dialled_injection, dialled_modulation
from stylelab.soyo.attention import cross_frame
from stylelab.soyo.ddim import Adjustment, Inversion, generate, invert, recording, unadjusted


def timesteps_of(backbone: Backbone, recipe: Recipe) -> list[int]:
    if recipe.skip_first:  # The usual schedule begins with a step to t = 1, which moves nothing.
        return backbone.schedule.timesteps(recipe.steps + 1)[1:]
    return backbone.schedule.timesteps(recipe.steps)


def injected_count(recipe: Recipe) -> int:
    return recipe.layers if recipe.injection else 0


def self_attention(recipe: Recipe, video: bool) -> Policy:
    """Only the frames of a video attend to each other."""
    return cross_frame if video and recipe.cross_frame else own_frame


def go_up(backbone: Backbone, images: Tensor, recipe: Recipe, video: bool = False) -> Inversion:
    timesteps = timesteps_of(backbone, recipe)
    attention = self_attention(recipe, video)
    return invert(backbone, images, timesteps, attention, injected_count(recipe))


def can_glance(recipe: Recipe) -> bool:
    return recipe.steps == 1 and recipe.skip_first


class Recorded(Exception):
    """Leaves the UNet once it has nothing more to record."""


@torch.no_grad()
def glance(backbone: Backbone, images: Tensor, recipe: Recipe, video: bool = False) -> Inversion:
    """`go_up` in one step, for the price of part of a UNet call.

    One step up, to t = 501, leaves the pocket model's latent within a few per cent of where it was.
    All that the step is wanted for is the tokens that it records, so it stops at the last of them.
    """
    [t] = timesteps_of(backbone, recipe)
    z = backbone.encode(images)
    inversion = Inversion(images.to(backbone.device), {CLEAN: z, t: z}, {})
    names = last_decoder_layers(backbone.unet, injected_count(recipe))
    if not names or (video and recipe.gamma == 0):  # Nothing of these images will be injected.
        return inversion

    def stop(_: Layer) -> Tensor:
        raise Recorded

    attention = in_layers(names[-1:], stop, self_attention(recipe, video))
    with suppress(Recorded):
        backbone.noise(z, t, recording(attention, names, inversion.tokens, backbone.device))
    return inversion


def steering(
    backbone: Backbone,
    content: Inversion,
    styles: Sequence[Inversion],
    weights: Tensor,
    recipe: Recipe,
) -> tuple[Policy, Adjustment]:
    """What `sample` is given to steer the content towards the styles."""
    names = last_decoder_layers(backbone.unet, injected_count(recipe))
    inject = dialled_injection(content, styles, weights, recipe)
    attention = in_layers(names, inject, self_attention(recipe, video=True))
    adjust = dialled_modulation(styles, weights, recipe) if recipe.adain else unadjusted
    return attention, adjust


def come_down(
    backbone: Backbone,
    content: Inversion,
    styles: Sequence[Inversion],
    weights: Tensor,
    recipe: Recipe,
    stop_after: int | None = None,
) -> Tensor:
    """`soyo.pipeline.stylise`, with every dial."""
    content = content.repeated(len(weights))
    attention, adjust = steering(backbone, content, styles, weights.to(backbone.device), recipe)
    return generate(backbone, content, attention, adjust, stop_after)
