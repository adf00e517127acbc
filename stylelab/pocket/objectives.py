"""What the pocket backbone is asked to do in training."""

from dataclasses import replace
from random import Random

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stylelab.features import channel_statistics, gram, gram_distance, grams, layout_distance, vgg_features
from stylelab.options import DEFAULTS
from stylelab.pocket.model import build_scheduler
from stylelab.pocket.pictures import views
from stylelab.soyo.adain import mix
from stylelab.soyo.attention import attend
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.hooks import attending, last_decoder_layers
from stylelab.soyo.pipeline import invert, pair_weights, sample

VIEWS = 4
CONTENT_WEIGHT = 0.3


def noise_levels_and_sources(groups: int, rng: Random) -> tuple[list[int], list[int]]:
    """Each crop's timestep, and the crop in the batch whose keys and values it reads."""
    timesteps, sources = [], []
    for first in range(0, groups * VIEWS, VIEWS):
        if rng.random() < 0.45:  # As in SOYO, the reference is as noisy as its reader.
            timesteps += [rng.randrange(1000), rng.randrange(1000)] * 2
            sources += [first, first + 1] * 2
        else:  # A nearly clean reference, which has more to say about texture.
            timesteps += [rng.randrange(60)] + [rng.randrange(1000) for _ in range(VIEWS - 1)]
            sources += [first] * VIEWS
    return timesteps, sources


def denoising_loss(model: Backbone, images: list[Image.Image], groups: int, rng: Random) -> Tensor:
    """The usual diffusion loss, except that most crops attend to another crop of their image."""
    crops = torch.cat([views(rng.choice(images), VIEWS, 80, rng) for _ in range(groups)])
    z0 = model.encode(crops)
    t, source = torch.tensor(noise_levels_and_sources(groups, rng), device=model.device)
    noise, scheduler = torch.randn_like(z0), build_scheduler()
    layers = {name: model.layers[name] for name in last_decoder_layers(model.unet)}
    with attending(layers, lambda x: attend(x.q, x.k[source], x.v[source])):
        v = model.unet(scheduler.add_noise(z0, noise, t), t, model.prompt.expand(len(t), -1, -1))
    return F.mse_loss(v.sample.float(), scheduler.get_velocity(z0, noise, t))


def stylising_loss(
    model: Backbone, photos: list[Image.Image], paintings: list[Image.Image], rng: Random
) -> Tensor:
    """Run the real pipeline in a few steps, and score the picture with VGG16."""
    content, styles = (
        torch.cat([views(image, 1, 96, rng, zoom=3) for image in chosen]).to(model.device)
        for chosen in (rng.choices(photos, k=4), rng.choices(paintings, k=2))
    )
    alphas = torch.tensor([0, 1, rng.random(), rng.randrange(2)], device=model.device)
    weights, count, top = pair_weights(alphas), rng.choice((3, 4)), rng.uniform(750, 950)
    timesteps = [int(top * (i - rng.uniform(0, 0.4)) / count) for i in range(1, count + 1)]
    recipe = replace(DEFAULTS["pocket"], adain=rng.random() < 0.6, cross_frame=False)
    source, *looks = (invert(model, x, recipe, False, timesteps) for x in (content, *styles[:, None]))
    *_, last = sample(model, source, looks, weights, recipe)
    image = model.codec.decode(last.latent).float()
    ours, theirs = vgg_features(image.clamp(0, 1)), vgg_features(content)
    style = gram_distance([gram(f) for f in ours], [mix(weights, g).float() for g in grams(styles)])
    pairs = zip(*map(channel_statistics, (last.latent, model.encode(styles))), strict=True)
    palette = sum((a - mix(weights, b)).flatten(1).norm(dim=1).mean() for a, b in pairs)
    overshoot = (image - image.clamp(0, 1)).abs().mean()
    # The logarithm stops a nearly flat painting, with its tiny Gram matrix, from ruling the batch.
    return 1.6 * style.log1p().mean() + CONTENT_WEIGHT * layout_distance(ours, theirs) + 0.15 * palette + overshoot
