"""Other people's methods, on our backbones."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.options import Recipe
from stylelab.soyo.adain import dual_adain, mix
from stylelab.soyo.pipeline import Inversion, stylise

Inverter = Callable[..., Inversion]
STYLEID = Recipe(gamma=0.75, temperature=1.5, layers=6, cross_frame=False, adain=False)


def styleid(
    model: Backbone, invert: Inverter, frames: Tensor, styles: Tensor, weights: Tensor, steps: int
) -> Tensor:
    """AdaIN on the starting noise alone, and keys and values from the nearer style alone."""
    recipe = replace(STYLEID, steps=steps)
    content = invert(model, frames, recipe).repeated(len(weights))
    looks, top = [invert(model, style[None], recipe) for style in styles], max(content.latents)
    noise = dual_adain(content.latents[top], torch.cat([x.latents[top] for x in looks]), weights)
    nearer = torch.nn.functional.one_hot(weights.argmax(1), len(styles)).float()
    content = replace(content, latents=content.latents | {top: noise})
    return stylise(model, content, looks, nearer, recipe)


def dual_efdm(z: Tensor, styles: Tensor, weights: Tensor) -> Tensor:
    """Exact feature distribution matching: each channel takes the styles' sorted values."""
    wanted = mix(weights, styles.flatten(2).sort().values)
    return wanted.scatter(2, z.flatten(2).argsort(stable=True), wanted).view_as(z)
