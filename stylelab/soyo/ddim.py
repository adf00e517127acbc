"""Section 3.1: DDIM takes pictures up to noise, and back down, with nothing random on the way."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from operator import itemgetter

import torch
from torch import Tensor

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import Layer, Policy, in_layers, last_decoder_layers, own_frame
from stylelab.models.schedule import CLEAN
from stylelab.ops.resize import shape_of
from stylelab.options import PAPER

Tokens = dict[tuple[int, str], Tensor]  # By timestep and layer.
Adjustment = Callable[[Tensor, int], Tensor]  # From z and t to the z that the UNet is given.


@dataclass(frozen=True)
class Inversion:
    """The way from images to noise. Q, K and V are all linear in a layer's input tokens, so
    those are recorded in their place: half the memory of a style's keys and values."""

    images: Tensor
    latents: dict[int, Tensor]  # By timestep, from CLEAN upwards.
    tokens: Tokens

    def recall(self, layer: Layer) -> Layer:
        """The same layer at the same timestep, as the inversion met it."""
        return replace(layer, tokens=self.tokens[layer.t, layer.name].to(layer.tokens))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Inversion":
        latents = {t: change(z) for t, z in self.latents.items()}
        tokens = {key: change(tokens) for key, tokens in self.tokens.items()}
        return Inversion(change(self.images), latents, tokens)

    def one_by_one(self) -> list["Inversion"]:
        """Pictures that were inverted together, each on its own."""
        return [self.map(itemgetter(slice(i, i + 1))) for i in range(len(self.images))]

    def repeated(self, count: int) -> "Inversion":
        """One image as `count` frames, without copying it; that many stay as they are."""
        return self.map(lambda x: x.expand(count, *x.shape[1:]))


@dataclass(frozen=True)
class Step:
    t: int
    clean: Tensor  # The x_0 predicted at t.
    latent: Tensor  # z after the step.


def recording(attention: Policy, names: Sequence[str], tokens: Tokens, on: torch.device) -> Policy:
    """The same policy, which also keeps the named layers' input in `tokens`, on that device."""

    def record(layer: Layer) -> Tensor:
        tokens[layer.t, layer.name] = layer.tokens.to(on)
        return attention(layer)

    return in_layers(names, record, attention)


@torch.no_grad()
def invert(
    backbone: Backbone,
    images: Tensor,
    timesteps: Sequence[int],
    attention: Policy = own_frame,
    layers: int = PAPER.layers,
) -> Inversion:
    """Take (N, 3, H, W) up through `timesteps`, recording the last `layers` decoder layers."""
    inversion = Inversion(images.to(backbone.device), {CLEAN: backbone.encode(images)}, {})
    storage = backbone.budget(shape_of(images), len(timesteps)).storage(len(images))
    names = last_decoder_layers(backbone.unet, layers)
    policy = recording(attention, names, inversion.tokens, storage)
    for t, to in pairwise([CLEAN, *timesteps]):
        z = inversion.latents[t]
        # The UNet is asked about the destination, which is where sampling will ask.
        epsilon = backbone.noise(z, to, policy)
        inversion.latents[to] = backbone.schedule.move(z, epsilon, t, to)
    return inversion


class Recorded(Exception):
    """Leaves the UNet once it has nothing more to record."""


def stop(_: Layer) -> Tensor:
    raise Recorded


@torch.no_grad()
def record_features(
    backbone: Backbone, images: Tensor, timesteps: Sequence[int], attention: Policy, layers: int
) -> Inversion:
    """Our shortcut for an `invert` of one step: record the tokens, and leave the latent as it is.
    That step would move the pocket model's latent by only a few per cent."""
    [t] = timesteps
    z = backbone.encode(images)
    inversion = Inversion(images.to(backbone.device), {CLEAN: z, t: z}, {})
    if names := last_decoder_layers(backbone.unet, layers):
        until_last = in_layers(names[-1:], stop, attention)
        with suppress(Recorded):
            backbone.noise(z, t, recording(until_last, names, inversion.tokens, backbone.device))
    return inversion


def sample(
    backbone: Backbone,
    start: Inversion,
    attention: Policy = own_frame,
    adjust: Adjustment | None = None,
) -> Iterator[Step]:
    """Denoise from an inversion's last latent, yielding each step."""
    timesteps = list(reversed(start.latents))
    z = start.latents[timesteps[0]]
    for t, to in pairwise(timesteps):
        z = adjust(z, t) if adjust else z
        epsilon = backbone.noise(z, t, attention)
        clean = backbone.schedule.predict_clean(z, epsilon, t)
        z = backbone.schedule.move(z, epsilon, t, to)
        yield Step(t, clean, z)


@torch.no_grad()
def generate(
    backbone: Backbone,
    start: Inversion,
    attention: Policy = own_frame,
    adjust: Adjustment | None = None,
    stop_after: int | None = None,
) -> Tensor:
    """`sample` and decode. With `stop_after`, a preview: the x_0 predicted after so many steps."""
    steps = islice(sample(backbone, start, attention, adjust), stop_after)
    [last] = deque(steps, maxlen=1)
    z = last.clean if stop_after else last.latent
    return backbone.decode(z, shape_of(start.images))
