"""Run the real pipeline, keep states that it passed through, and replay a step with gradients.

Differentiating a whole run would take memory in proportion to its steps. A single step is enough
to learn from, provided that it starts where the pipeline would really be.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Layer, in_layers, last_decoder_layers, own_frame
from stylelab.models.schedule import CLEAN
from stylelab.options import Recipe
from stylelab.runtime import mixed_precision
from stylelab.soyo.adain import modulation
from stylelab.soyo.attention import injection
from stylelab.soyo.ddim import Inversion, Step, invert, sample
from tools.training.batches import Batch

USUAL_STRENGTH = 0.5  # The paper's injection.
# With one-hot weights, blending keys gives each frame its own style for the cost of one attention.
RECIPE = Recipe(cross_frame=False)
STRENGTH_SHARES = (0.06, 0.49, 0.45)  # Runs at strength 0, at the usual one, and at another.
OTHER_STRENGTH = (0.25, 1.15)  # Clipped at 1, so that the top of the range is well practised.
VARIED = 0.5  # The share of runs with uneven timesteps, and the share with another t_A.
STRETCH = (0.85, 1.15)  # Of the distance between timesteps.
OTHER_ADAIN_UNTIL = (2, 450)  # The range of that other t_A.
TIMESTEPS, HIGHEST_TIMESTEP = 1000, 995  # Stretched timesteps stop at the second.


@dataclass(frozen=True)
class Run:
    steps: int  # Each way.
    kept: int  # A long run costs more, so more of its states are learned from.
    odds: float


RUNS = (
    Run(steps=1, kept=1, odds=36),
    Run(steps=2, kept=2, odds=13),
    Run(steps=4, kept=3, odds=3),
    Run(steps=9, kept=6, odds=1.5),
    Run(steps=19, kept=12, odds=1),
    Run(steps=49, kept=24, odds=0.33),
)


@dataclass(frozen=True)
class State:
    """The pipeline as it is about to step from `t` down to `to`."""

    batch: Batch
    recipe: Recipe
    t: int
    to: int
    latent: Tensor  # The frames on their way down, at t.
    inverted_frames: Tensor  # The frames on their way up, at `to`.
    inverted_styles: dict[int, Tensor]  # The styles on their way up, at `to` and at t.


@dataclass(frozen=True)
class Replay:
    step: Step
    frame_layers: list[Layer]  # The injected layers, as the inversion of the frames met them.
    style_layers: list[Layer]


def random_timesteps(steps: int, rng: Random) -> list[int]:
    """Rising evenly: about [501] for one step, and [334, 667] for two."""
    gap = TIMESTEPS / (steps + 1)
    if rng.random() < VARIED:
        gap *= rng.uniform(*STRETCH)
    gap = min(gap, (HIGHEST_TIMESTEP - 1) / steps)
    return [int(gap * index) + 1 for index in range(1, steps + 1)]


def random_recipe(timesteps: list[int], rng: Random) -> Recipe:
    other = min(1.0, rng.uniform(*OTHER_STRENGTH))
    [strength] = rng.choices((0.0, USUAL_STRENGTH, other), STRENGTH_SHARES)
    until = rng.randint(*OTHER_ADAIN_UNTIL) if rng.random() < VARIED else RECIPE.adain_until
    until = min(until, timesteps[-1])  # The first step down always has AdaIN.
    return replace(RECIPE, steps=len(timesteps), strength=strength, adain_until=until)


def way_down(
    backbone: Backbone, frames: Inversion, styles: Inversion, weights: Tensor, recipe: Recipe
) -> Iterator[Step]:
    """The steps that `stylise` takes, one at a time and with gradients."""
    paintings, share = styles.one_by_one(), recipe.strength / USUAL_STRENGTH
    inject = injection(frames, paintings, weights, share=share)
    attention = in_layers(last_decoder_layers(backbone.unet, recipe.layers), inject, own_frame)
    adjust = modulation(paintings, weights, recipe.adain_until, min(1, share))
    return sample(backbone, frames, attention, adjust)


@torch.no_grad()
def roll_out(backbone: Backbone, batch: Batch, recipe: Recipe, timesteps: list[int]) -> list[State]:
    """The state before each step of sampling, from the noisiest down."""
    with mixed_precision(backbone.device):
        frames = invert(backbone, batch.sources, timesteps, layers=recipe.layers)
        styles = invert(backbone, batch.styles, timesteps, layers=recipe.layers)
        steps = way_down(backbone, frames, styles, batch.weights, recipe)
        latents = [frames.latents[timesteps[-1]]]
        latents += [step.latent for step in islice(steps, len(timesteps) - 1)]
    descent = [*reversed(timesteps), CLEAN]
    states = []
    for index, latent in enumerate(latents):
        t, to = descent[index : index + 2]
        inverted_styles = {to: styles.latents[to], t: styles.latents[t]}
        states.append(State(batch, recipe, t, to, latent, frames.latents[to], inverted_styles))
    return states


def collect(backbone: Backbone, draw: Callable[[], Batch], count: int, rng: Random) -> list[State]:
    """So many states, from runs of many lengths, shuffled so that neighbours have little alike."""
    states: list[State] = []
    while len(states) < count:
        fitting = [run for run in RUNS if run.kept <= count - len(states)]
        [run] = rng.choices(fitting, [run.odds for run in fitting])
        timesteps = random_timesteps(run.steps, rng)
        visited = roll_out(backbone, draw(), random_recipe(timesteps, rng), timesteps)
        states += rng.sample(visited, run.kept)
    rng.shuffle(states)
    return states


def injected_layers(backbone: Backbone, z: Tensor, t: int, recipe: Recipe) -> list[Layer]:
    """What `invert` records on its way from `z` up to t, but with gradients."""
    names = last_decoder_layers(backbone.unet, recipe.layers)
    layers = []

    def record(layer: Layer) -> Tensor:
        if layer.name in names:
            layers.append(layer)
        return own_frame(layer)

    backbone.noise(z, t, record)
    return layers


def replay(backbone: Backbone, state: State) -> Replay:
    """One step up and one down. Gradients reach the inversion too, so the model learns what to
    put in its keys and values as well as what to do with them."""
    batch, recipe, t, to = state.batch, state.recipe, state.t, state.to
    with mixed_precision(backbone.device):
        frame_layers = injected_layers(backbone, state.inverted_frames, t, recipe)
        style_layers = injected_layers(backbone, state.inverted_styles[to], t, recipe)
        frames = Inversion(
            batch.sources,
            {to: state.inverted_frames, t: state.latent},  # Sampling starts from the last of these.
            {(t, layer.name): layer.tokens for layer in frame_layers},
        )
        styles = Inversion(
            batch.styles,
            state.inverted_styles,
            {(t, layer.name): layer.tokens for layer in style_layers},
        )
        step = next(way_down(backbone, frames, styles, batch.weights, recipe))
    return Replay(step, frame_layers, style_layers)
