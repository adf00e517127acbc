"""What the pocket backbone is asked to do in training."""

from dataclasses import replace
from itertools import pairwise
from random import Random

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stylelab.features import (
    channel_statistics,
    gram,
    gram_distance,
    grams,
    layout_distance,
    vgg_features,
)
from stylelab.options import Recipe
from stylelab.pocket.pictures import spoil, view
from stylelab.soyo.adain import mix
from stylelab.soyo.attention import attend, own_frame
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.hooks import Layer, Policy, attending, last_decoder_layers
from stylelab.soyo.pipeline import invert, pair_weights, sample

REFERENCE, CROP, TOKEN = 96, 64, 8  # Pixels a side.
READERS = 3
CONTENT_WEIGHT = 0.7


def scales(model: Backbone, t: Tensor) -> tuple[Tensor, Tensor]:
    alpha_bar = torch.tensor(model.schedule.alpha_bar, device=t.device)[t, None, None, None]
    return alpha_bar.sqrt(), (1 - alpha_bar).sqrt()


def predict_v(model: Backbone, z: Tensor, t: Tensor, policy: Policy = own_frame) -> Tensor:
    with attending(model.layers, policy), attending(model.prompt_modules, model.read_prompt):
        return model.unet(z, t, model.prompt).sample.float()


def denoising_loss(model: Backbone, images: list[Image.Image], count: int, rng: Random) -> Tensor:
    """The usual diffusion loss."""
    z0 = model.encode(torch.stack([view(rng.choice(images), 80, rng) for _ in range(count)]))
    t, epsilon = torch.randint(1000, (count,), device=model.device), torch.randn_like(z0)
    signal, noise = scales(model, t)
    v = predict_v(model, signal * z0 + noise * epsilon, t)
    return F.mse_loss(v, signal * epsilon - noise * z0)


@torch.no_grad()
def roughly_invert(model: Backbone, z: Tensor, t: Tensor) -> Tensor:
    """Three steps of DDIM inversion, each image to its own timestep."""
    for now, to in pairwise(t * i // 3 for i in range(4)):
        (signal, noise), (next_signal, next_noise) = scales(model, now), scales(model, to)
        epsilon = next_signal * predict_v(model, z, to) + next_noise * z
        z = next_signal * (z - noise * epsilon) / signal + next_noise * epsilon
    return z


def copying_loss(model: Backbone, images: list[Image.Image], count: int, rng: Random) -> Tensor:
    """Restore spoiled, noisy crops from the keys and values of the picture they were cut from.

    Denoising alone leaves attention spread over the whole reference, carrying next to nothing.
    Here we know which token each query should find, so we say so.
    """
    references = torch.stack([view(rng.choice(images), REFERENCE, rng) for _ in range(count)])
    places = range(0, REFERENCE - CROP + 1, TOKEN)
    cuts = [(i, *rng.choices(places, k=2)) for i in range(count) for _ in range(READERS)]
    z0 = model.encode(
        torch.stack([references[i, :, y : y + CROP, x : x + CROP] for i, y, x in cuts])
    )
    spoiled = model.encode(torch.stack([spoil(references[i], y, x, CROP, rng) for i, y, x in cuts]))
    side = REFERENCE // TOKEN
    tokens = torch.arange(side**2, device=model.device).view(side, side)
    wanted = torch.stack(
        [tokens[y // TOKEN :, x // TOKEN :][: CROP // TOKEN, : CROP // TOKEN] for _, y, x in cuts]
    ).flatten(1)
    t = (950 * torch.rand(count, device=model.device)).long() + 30
    injected, recorded, misses = last_decoder_layers(model.unet), {}, []

    def record(layer: Layer) -> Tensor:
        recorded[layer.name] = layer
        return own_frame(layer)

    def inject(layer: Layer) -> Tensor:
        if layer.name not in injected:
            return own_frame(layer)
        k, v = (
            x.repeat_interleave(READERS, 0)
            for x in (recorded[layer.name].k, recorded[layer.name].v)
        )
        if k.shape[2] == side**2:
            logits = (layer.q @ k.mT).float().movedim(-1, 1) / k.shape[-1] ** 0.5
            misses.append(F.cross_entropy(logits, wanted[:, None].expand(-1, k.shape[1], -1)))
        return attend(layer.q, k, v)

    predict_v(model, roughly_invert(model, model.encode(references), t), t, record)
    t = t.repeat_interleave(READERS)
    signal, noise = scales(model, t)
    z = signal * z0.lerp(spoiled, (1.5 * noise).clamp(max=1)) + noise * torch.randn_like(z0)
    error = F.mse_loss(predict_v(model, z, t, inject), (signal * z - z0) / noise)
    return error + 0.04 * torch.stack(misses).mean()


def stylising_loss(
    model: Backbone, photos: list[Image.Image], paintings: list[Image.Image], rng: Random
) -> Tensor:
    """Run the real pipeline in a few steps, and score the picture with VGG16."""
    content, styles = (
        torch.stack([view(image, 96, rng, zoom=4) for image in chosen]).to(model.device)
        for chosen in (rng.choices(photos, k=4), rng.choices(paintings, k=2))
    )
    alphas = torch.tensor([0, 1, rng.random(), rng.randrange(2)], device=model.device)
    weights, count, top = pair_weights(alphas), rng.choice((3, 3, 4)), rng.uniform(750, 950)
    timesteps = [int(top * (i - rng.uniform(0, 0.4)) / count) for i in range(1, count + 1)]
    recipe = Recipe(blend="outputs", cross_frame=False, adain=rng.random() < 0.7)
    if rng.random() < 0.65:  # Mostly settings like our default's; otherwise the paper's.
        recipe = replace(recipe, gamma=0.5, temperature=1.5, adain_until=0)
    source, *looks = (
        invert(model, x, recipe, False, timesteps) for x in (content, *styles[:, None])
    )
    *_, last = sample(model, source, looks, weights, recipe)
    image = model.codec.decode(last.latent).float()
    ours, theirs = vgg_features(image.clamp(0, 1)), vgg_features(content)
    style = gram_distance([gram(f) for f in ours], [mix(weights, g).float() for g in grams(styles)])
    pairs = zip(*map(channel_statistics, (last.latent, model.encode(styles))), strict=True)
    palette = sum((a - mix(weights, b)).flatten(1).norm(dim=1).mean() for a, b in pairs)
    overshoot = (image - image.clamp(0, 1)).abs().mean()
    # The logarithm stops a nearly flat painting, with its tiny Gram matrix, from ruling the batch.
    return (
        1.6 * style.log1p().mean()
        + CONTENT_WEIGHT * layout_distance(ours, theirs)
        + 0.25 * palette
        + overshoot
    )
