"""The fourteen terms of the loss, and what each is there for."""

from dataclasses import dataclass
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stylelab.models.backbone import Backbone
from stylelab.runtime import mixed_precision
from tools.training import distances
from tools.training.batches import MIDDLE, Batch, per_frame
from tools.training.critics import critic_loss, describe, generator_loss
from tools.training.rollouts import TIMESTEPS, USUAL_STRENGTH, Replay, State, replay
from tools.training.seen import Seen, look, random_corners
from tools.training.views import TOKEN, Corner

Terms = dict[str, Tensor]

WEIGHTS = {
    "denoising": 3,  # Stay an ordinary diffusion model.
    # Look like the painting.
    "statistics": 0.8,
    "feature_distribution": 2,
    "nearest_neighbours": 4,
    "patch_distribution": 0.8,
    "pixel_critic": 0.06,
    "feature_critic": 0.16,
    # Still show the photo, and move with it.
    "layout": 0.75,
    "light": 0.6,
    "steadiness": 0.55,
    # Take strokes from the keys and values.
    "copying": 0.6,
    "attention": 0.08,
    "round_trip": 3,  # At strength 0, undo the inversion.
    "overshoot": 2,  # Stay between black and white.
}

NOISE_BIAS = 0.85  # Below 1, noisier timesteps are denoised a little more often.
# By VGG16 layer. Fine layers have many places, so only every so many is compared.
SLICED = {"1_2": (5, 24), "2_2": (3, 48), "3_3": (1, 64), "4_3": (1, 128)}  # Stride and slices.
MATCHED = {"2_2": (3, 2), "3_3": (2, 1), "4_3": (1, 1)}  # The result's stride and the painting's.
LAYOUT_WEIGHTS = {"3_3": 0.4, "4_3": 1}
HALVINGS = 5  # Of the layout term, from strength 0 to 1: this is what trains the strength.
CONTRAST_FLOOR = 0.03  # Added to a painting's contrast before dividing by it.
AIMED_HEAD = 0  # The other head is free to look where it likes.
ROOT_FLOOR = 1e-5  # A square root has no gradient at zero.


@dataclass(frozen=True)
class Losses:
    terms: Terms  # The UNet's, before WEIGHTS. Those that do not apply to a state are absent.
    critics: Tensor | None = None  # The critics' own.


def total(terms: Terms) -> Tensor:
    return torch.stack([WEIGHTS[name] * value for name, value in terms.items()]).sum()


def mean(values: list[Tensor]) -> Tensor:
    return torch.stack(values).mean()


def thinned(features: Tensor, stride: int) -> Tensor:
    return features[..., ::stride, ::stride]


def denoising(backbone: Backbone, images: Tensor, rng: Random) -> Tensor:
    """The usual diffusion loss, on v (Salimans and Ho)."""
    t = int(TIMESTEPS * rng.random() ** NOISE_BIAS)
    signal, noise = backbone.schedule.scales(t)
    clean = backbone.encode(images)
    epsilon = torch.randn_like(clean)
    with mixed_precision(backbone.device):
        predicted = backbone.noise(signal * clean + noise * epsilon, t)
    return F.mse_loss(predicted, epsilon) / signal**2  # An error in epsilon is signal times v's.


def style_terms(results: Seen, paintings: Seen, critics: nn.ModuleDict) -> Terms:
    ours, theirs = results.features, paintings.features
    statistics = [distances.statistics(ours[layer], theirs[layer]) for layer in ours]
    distributions = [
        distances.feature_distribution(thinned(ours[layer], n), thinned(theirs[layer], n), slices)
        for layer, (n, slices) in SLICED.items()
    ]
    neighbours = [
        distances.nearest_neighbours(thinned(ours[layer], m), thinned(theirs[layer], n))
        for layer, (m, n) in MATCHED.items()
    ]
    description = describe(paintings)
    return {
        "statistics": mean(statistics),
        "feature_distribution": mean(distributions),
        "nearest_neighbours": mean(neighbours),
        "patch_distribution": distances.patch_distribution(results.images, paintings.images).mean(),
        **{name: generator_loss(critic(results, description)) for name, critic in critics.items()},
    }


def contrast(styles: Tensor) -> Tensor:
    return styles.std((2, 3)).mean(1) + CONTRAST_FLOOR


def steadiness(images: Tensor, batch: Batch) -> Tensor:
    """Strokes should stick to the scene as the camera moves."""
    contrasts = contrast(batch.styles)
    errors = []
    for pair in range(batch.layout.copies, batch.layout.copies + batch.layout.shifts):
        frames = slice(2 * pair, 2 * pair + 2)
        error = distances.disagreement(images[frames], *batch.corners[frames])
        errors.append(error / contrasts[pair])
    return mean(errors)


def content_terms(results: Seen, subjects: Seen, batch: Batch, strength: float) -> Terms:
    layouts = [
        weight * distances.layout(results.features[layer], subjects.features[layer]).mean()
        for layer, weight in LAYOUT_WEIGHTS.items()
    ]
    fidelity = 2 ** (HALVINGS * (USUAL_STRENGTH - strength))
    return {
        "layout": fidelity * torch.stack(layouts).sum(),
        "light": fidelity**0.5 * distances.light(results.images, subjects.images).mean(),
        "steadiness": fidelity**0.5 * steadiness(results.images, batch),
    }


def copying(images: Tensor, batch: Batch) -> Tensor:
    """A spoiled view of a painting, stylised by that painting, should be the painting again."""
    errors = (images - batch.subjects).abs().mean((1, 2, 3)) / per_frame(contrast(batch.styles))
    return errors[: 2 * batch.layout.copies].mean()


def in_tokens(corner: Corner) -> Corner:
    return corner[0] // TOKEN, corner[1] // TOKEN


def attention_term(replayed: Replay, batch: Batch) -> Tensor:
    """Left alone, attention spreads over the whole painting and brings back only its colour.
    In a copy we know which token each query should find, so one head of each fine layer is told."""
    fine = (batch.layout.size // TOKEN) ** 2
    misses = []
    for frames, styles in zip(replayed.frame_layers, replayed.style_layers, strict=True):
        if frames.tokens.shape[1] != fine:
            continue
        for frame in range(2 * batch.layout.copies):
            q = frames.q[frame, AIMED_HEAD].float()
            k = styles.k[frame // 2, AIMED_HEAD].float()
            corner = in_tokens(batch.corners[frame])
            misses.append(distances.attention_loss(q, k, corner, in_tokens(MIDDLE)))
    return mean(misses)


def round_trip(latent: Tensor, inverted: Tensor) -> Tensor:
    return ((latent - inverted).square().mean((1, 2, 3)) + ROOT_FLOOR).sqrt().mean()


def pipeline_losses(
    backbone: Backbone, critics: nn.ModuleDict, state: State, rng: Random
) -> Losses:
    """Replay one step of the pipeline, and score the clean picture that it predicts."""
    batch, strength = state.batch, state.recipe.strength
    replayed = replay(backbone, state)
    unclipped = backbone.codec.decode(replayed.step.clean)
    images = unclipped.clamp(0, 1)
    terms = {
        "attention": attention_term(replayed, batch),
        "overshoot": F.l1_loss(unclipped, images),
    }
    if strength == 0:
        terms["round_trip"] = round_trip(replayed.step.latent, state.inverted_frames)
        return Losses(terms)
    if strength >= USUAL_STRENGTH:  # A weaker stylisation is not meant to get all the way.
        terms["copying"] = copying(images, batch)

    corners = random_corners(len(images), rng)
    results = look(images, corners)
    terms |= content_terms(results, look(batch.subjects, corners), batch, strength)

    drawable = backbone.decode(backbone.encode(batch.styles))  # Ask only what the codec can give.
    paintings = look(drawable, random_corners(len(drawable), rng))
    terms |= style_terms(results, paintings.map(per_frame), critics)

    imitations = results.map(lambda x: x[::2].detach())  # One frame of each pair.
    verdicts = [critic_loss(critic, paintings, imitations) for critic in critics.values()]
    return Losses(terms, torch.stack(verdicts).sum())
