"""Fig. 3: invert the frames and both styles, choose each frame's alpha, and sample back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Policy, in_layers, last_decoder_layers
from stylelab.options import PAPER
from stylelab.soyo import adain, asdm, attention
from stylelab.soyo.attention import cross_frame
from stylelab.soyo.ddim import Inversion, generate, invert


def pair_weights(alphas: Tensor | np.ndarray) -> Tensor:
    """A row of (1 - alpha, alpha) for each frame: alpha 0 is the first style and 1 the second."""
    alphas = torch.as_tensor(alphas, dtype=torch.float32, device="cpu")
    return torch.stack([1 - alphas, alphas], dim=1)


def stylise(
    backbone: Backbone,
    content: Inversion,
    styles: Sequence[Inversion],
    weights: Tensor,
    elsewhere: Policy = cross_frame,
    adain_until: float = PAPER.adain_until,
    stop_after: int | None = None,
    layers: int = PAPER.layers,
    strength: float = PAPER.strength,
    match: Callable | None = None,
    **controls: Any,
) -> Tensor:
    """Sample the content under the styles. `weights` is (frames, styles), and a lone content image
    is given every row. The last `layers` are injected, and the others attend as `elsewhere` does.
    `match` is for `modulation`, and the `controls` are for `injection`."""
    content = content.repeated(len(weights))
    weights = weights.to(backbone.device)
    share = strength / PAPER.strength
    inject = attention.injection(content, styles, weights, share=share, **controls)
    policy = in_layers(last_decoder_layers(backbone.unet, layers), inject, elsewhere)
    adjust = adain.modulation(styles, weights, adain_until, min(1, share), match)
    return generate(backbone, content, policy, adjust, stop_after)


@torch.no_grad()
def soyo(backbone: Backbone, frames: Tensor, paintings: Tensor, steps: int = PAPER.steps) -> Tensor:
    """The whole method, for (N, 3, H, W) frames and (2, 3, H, W) paintings."""
    timesteps = backbone.schedule.timesteps(steps)
    content = invert(backbone, frames, timesteps, cross_frame)
    styles = [invert(backbone, painting[None], timesteps) for painting in paintings]

    linear = np.linspace(0, 1, len(frames))
    early = asdm.preview_steps(steps)
    previews = stylise(backbone, content, styles, pair_weights(linear), stop_after=early)
    signatures = asdm.style_signature(paintings.to(backbone.device))
    distances = asdm.style_distances(previews, signatures).cpu().numpy()
    alphas = asdm.mapped_alphas(linear, distances)

    return stylise(backbone, content, styles, pair_weights(alphas))
