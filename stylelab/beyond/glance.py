"""Inversion in one step, for the price of part of a UNet call.

One step up, to t = 501, leaves the pocket model's latent within a few per cent of where it was.
All that the step is wanted for is the tokens that it records, so it can stop at the last of them.
"""

from contextlib import suppress

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Layer, last_decoder_layers
from stylelab.models.schedule import CLEAN
from stylelab.options import Recipe
from stylelab.soyo.attention import cross_frame, own_frame
from stylelab.soyo.pipeline import Inversion, visited


class Recorded(Exception):
    """Leaves the UNet once it has nothing more to record."""


def can_glance(recipe: Recipe) -> bool:
    return recipe.steps == 1 and recipe.skip_first


@torch.no_grad()
def glance(backbone: Backbone, images: Tensor, recipe: Recipe, video: bool = False) -> Inversion:
    """Stands in for `invert`. At gamma 0 nothing of a video is injected, so nothing is run."""
    [t] = visited(backbone, recipe)
    z = backbone.encode(images)
    recorded = last_decoder_layers(backbone.unet, recipe.layers)
    attention = cross_frame if video and recipe.cross_frame else own_frame
    tokens = {}

    def record(layer: Layer) -> Tensor:
        if layer.name in recorded:
            tokens[t, layer.name] = layer.tokens
        if layer.name == recorded[-1]:
            raise Recorded
        return attention(layer)

    if recipe.injection and (recipe.gamma or not video):
        with suppress(Recorded):
            backbone.noise(z, t, record)
    return Inversion(images.to(backbone.device), {CLEAN: z, t: z}, tokens)
