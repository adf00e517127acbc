"""How each row of each table makes its result.

A row is a function of the run's context, (N, 3, H, W) content and (S, 3, H, W) styles.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from stylelab.api.paint import paint
from stylelab.api.shuffle import shuffle
from stylelab.bench.baselines import dual_efdm, styleid
from stylelab.bench.context import Context
from stylelab.film.stream import Film
from stylelab.film.timeline import unpaced
from stylelab.media.clips import open_clip
from stylelab.media.pixels import from_levels
from stylelab.options import PAPER, Recipe
from stylelab.painting.painter import Painter
from stylelab.pixelshuffler.deform import deform
from stylelab.runtime import one_job
from stylelab.soyo.adain import dual_adain
from stylelab.soyo.pipeline import pair_weights

Method = Callable[[Context, Tensor, Tensor], Tensor]

PACING_FRAMES = 17  # A lone frame becomes an animation of this many, on which pacing is measured.


def commanded(run: Any, context: Context, content: Tensor, style: Tensor, **how: Any) -> Tensor:
    """What `paint` or `shuffle` makes under the run's settings."""
    if run is paint:
        how["model"] = context.settings["model"]
    how |= {"seed": context.settings["seed"], "device": context.device, "progress": False}
    return run(content[0], style[0], **how).image[None].to(context.device)


def deformed(context: Context, content: Tensor, style: Tensor, loss: str) -> Tensor:
    settings = context.settings
    if loss == "mi+lpips" and settings["lpips"] == "alex":
        loss = "mi+lpips-alex"
    count = None if settings["converge"] else settings["steps"]
    steps = deform(content[0], style[0], loss, count, seed=settings["seed"])
    [last] = deque(steps, maxlen=1)
    context.remarks["steps_taken"] = last.number
    return last.image[None]


def styleid_row(context: Context, frames: Tensor, styles: Tensor) -> Tensor:
    steps, weights = context.settings["steps"], linear_weights(frames)
    if len(styles) == 1:  # In PixelShuffler's table, the steps are `deform`'s.
        steps, weights = min(steps, PAPER.steps), styles.new_ones(1, 1)
    return styleid(context.model, context.invert, frames, styles, weights, steps)


ON_A_BACKBONE: dict[str, Method] = {
    "paint": partial(commanded, paint),
    "paint-fine": partial(commanded, paint, brush="fine"),
    "paint-broad": partial(commanded, paint, brush="broad"),
    "styleid": styleid_row,
}
DEFORMING: dict[str, Method] = {
    "deform": partial(deformed, loss="mi"),
    "deform+lpips": partial(deformed, loss="mi+lpips"),
    "deform+style": partial(deformed, loss="mi+style"),
}
CONTROLS: dict[str, Method] = {
    "content": lambda context, content, style: content,
    "style": lambda context, content, style: style,
}
SHUFFLE_ROWS: dict[str, Method] = {
    **DEFORMING,
    "sort": partial(commanded, shuffle, method="sort"),
    "patch": partial(commanded, shuffle, method="patch"),
    "patch+lpips": partial(commanded, shuffle, method="patch", loss="mi+lpips"),
    "patch+style": partial(commanded, shuffle, method="patch", loss="mi+style"),
    **ON_A_BACKBONE,
    **CONTROLS,
}


def length_of(frames: Tensor) -> int:
    return len(frames) if len(frames) > 1 else PACING_FRAMES


def linear_weights(frames: Tensor) -> Tensor:
    alphas = torch.linspace(0, 1, length_of(frames), device="cpu")
    return pair_weights(alphas).to(frames.device)


@one_job()
def filmed(context: Context, frames: Tensor, styles: Tensor, recipe: Recipe) -> Tensor:
    """What `morph` makes, with the whole clip as one window."""
    count = length_of(frames) if len(styles) > 1 else len(frames)
    clip = open_clip(frames.cpu().squeeze(0), frames=count)
    shared = None if recipe.brush else context.invert  # A brush inverts at its own scales.
    painter = Painter(context.model, recipe, list(styles.cpu()), context.settings["seed"], shared)
    film = Film(clip, painter, unpaced(clip.times[:-1], list(styles)), window=count)
    return from_levels(torch.stack(list(film.frames()))).to(context.device)


def soyo(context: Context, frames: Tensor, styles: Tensor, **changes: Any) -> Tensor:
    return filmed(context, frames, styles, Recipe(context.settings["steps"], **changes))


def ours(context: Context, frames: Tensor, styles: Tensor, **changes: Any) -> Tensor:
    return filmed(context, frames, styles, replace(context.model.family.recipe, **changes))


def in_latents(context: Context, frames: Tensor, styles: Tensor, match: Callable) -> Tensor:
    model = context.model
    z = model.encode(frames).expand(length_of(frames), -1, -1, -1)
    return model.decode(match(z, model.encode(styles), linear_weights(frames)))


def crossfade(context: Context, frames: Tensor, styles: Tensor) -> Tensor:
    first, second = (soyo(context, frames, style[None]) for style in styles)
    alphas = linear_weights(frames)[:, 1, None, None, None]
    return torch.lerp(first, second, alphas)


MORPH_ROWS: dict[str, Method] = {
    "soyo": soyo,
    "no-attention": partial(soyo, injection=False, cross_frame=False),
    "no-adain": partial(soyo, adain=False),
    "no-asdm": partial(soyo, pacing="linear"),
    **{f"t_A={t}": partial(soyo, adain_until=t) for t in (0, 200, 600, 800)},
    **{f"lambda={value}": partial(soyo, asdm_lambda=value) for value in (10, 20)},
    "styleid": styleid_row,
    "latent-adain": partial(in_latents, match=dual_adain),
    "latent-efdm": partial(in_latents, match=dual_efdm),
    "crossfade": crossfade,
    "ours": ours,
    "ours-keys": partial(ours, blend="keys"),
    "ours-unsteady": partial(ours, steady=False),
}
