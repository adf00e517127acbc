"""Other people's methods, on our backbones."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.ops.statistics import mix
from stylelab.options import Recipe
from stylelab.painting.coats import Inverter
from stylelab.painting.passes import come_down
from stylelab.soyo.adain import dual_adain

STYLEID = Recipe(gamma=0.75, temperature=1.5, layers=6, cross_frame=False, adain=False)


def styleid(
    model: Backbone, invert: Inverter, frames: Tensor, styles: Tensor, weights: Tensor, steps: int
) -> Tensor:
    """AdaIN on the starting noise alone, and keys and values from the nearer style alone."""
    recipe = replace(STYLEID, steps=steps)
    content = invert(model, frames, recipe).repeated(len(weights))
    inverted_styles = [invert(model, style[None], recipe) for style in styles]
    top = max(content.latents)
    style_noise = torch.cat([style.latents[top] for style in inverted_styles])
    noise = dual_adain(content.latents[top], style_noise, weights)
    content = replace(content, latents=content.latents | {top: noise})
    nearer = F.one_hot(weights.argmax(1), len(styles)).float()
    return come_down(model, content, inverted_styles, nearer, recipe)


def dual_efdm(z: Tensor, styles: Tensor, weights: Tensor) -> Tensor:
    """Exact feature distribution matching: each channel takes the styles' sorted values."""
    wanted = mix(weights, styles.flatten(2).sort().values)
    order = z.flatten(2).argsort(stable=True)
    return torch.empty_like(wanted).scatter_(2, order, wanted).view_as(z)
