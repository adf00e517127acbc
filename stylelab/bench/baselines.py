"""Other people's methods, on our backbones."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import own_frame
from stylelab.ops.statistics import mix
from stylelab.runtime import one_job
from stylelab.soyo import pipeline
from stylelab.soyo.adain import dual_adain

LAYERS = 6  # StyleID injects one more than SOYO.
STYLEID: dict = {"layers": LAYERS, "gamma": 0.75, "temperature": 1.5, "adain_until": inf}


@one_job()
def styleid(
    model: Backbone, invert: Callable, frames: Tensor, styles: Tensor, weights: Tensor, steps: int
) -> Tensor:
    """StyleID: AdaIN on the starting noise alone, and the keys and values of the nearer style."""
    how = model.schedule.timesteps(steps), own_frame, LAYERS
    content = invert(model, frames, *how).repeated(len(weights))
    inverted_styles = [invert(model, style[None], *how) for style in styles]
    top = max(content.latents)
    style_noise = torch.cat([style.latents[top] for style in inverted_styles])
    noise = dual_adain(content.latents[top], style_noise, weights)
    content = replace(content, latents=content.latents | {top: noise})
    nearer = F.one_hot(weights.argmax(1), len(styles)).float()
    return pipeline.stylise(model, content, inverted_styles, nearer, own_frame, **STYLEID)


def dual_efdm(z: Tensor, styles: Tensor, weights: Tensor) -> Tensor:
    """Exact feature distribution matching: each channel takes the styles' sorted values."""
    wanted = mix(weights, styles.flatten(2).sort().values)
    order = z.flatten(2).argsort(stable=True)
    return torch.empty_like(wanted).scatter_(2, order, wanted).view_as(z)
