"""Rebuild an image out of a painting's patches: match them, grow the matches, and vote."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from stylelab.ops.patches import filter_towards, overlay, patches, patches_at, random_places
from stylelab.ops.resize import extended, resize, shape_of
from stylelab.ops.statistics import subsample, transport
from stylelab.shuffling.colours import nearest

SIDE = 7  # Of a patch, in pixels.
STRIDE = 3  # Pixels from one patch of the result to the next.
BANK = 3072  # A fixed number of candidates keeps the search linear in the pixels.
COMPONENTS = 24  # Numbers that describe a patch.
TONE_WEIGHT = 0.12  # How much a patch's mean colour counts in that description.
QUERY_SPREAD = 0.7  # How far the photo's descriptions are moved towards the spread of the bank's.
QUERY_FLOOR = 1e-3  # Variance below which a direction is not stretched on the way.
REMOTENESS_SAMPLE = 769  # Queries from which a candidate's distance to the photo is measured.
COHERENCE = 4.0  # How much worse a match may be, in a plain area, to continue a neighbour.
JUMPS = (1, -1, 2, -2, 3, -3, 1, -1)  # The neighbours that are asked in turn, along each axis.
WINDOW_SIGMA = 1.2  # Pixels. A patch's vote falls off this fast from its centre.
TONE_TAKEN = 0.55  # How much of the photo's tone a patch takes on.
PLAIN_TONE_TAKEN = 0.35  # How much more in a sky, which would blotch.
SPECTRUM_SIDE, SPECTRUM_SAMPLE = 13, 8192  # The patches from which sharpness is measured.


def descriptor(bank: Tensor) -> Tensor:
    """Filters that describe a patch in a few numbers, with its shape counting above its tone."""

    def mute_tone(x: Tensor) -> Tensor:
        return x - (1 - TONE_WEIGHT) * x.mean((-2, -1), keepdim=True)

    rows = mute_tone(bank).flatten(1)
    _, vectors = torch.linalg.eigh(rows.T.cov().cpu().double())
    leading = vectors.T[-COMPONENTS:].reshape(-1, *bank.shape[1:])
    return mute_tone(leading.to(bank))


def describe(image: Tensor, filters: Tensor, stride: int = 1) -> Tensor:
    """(rows, columns, COMPONENTS), for the patch around every `stride`-th pixel."""
    padded = extended(image[None], SIDE // 2).contiguous(memory_format=torch.channels_last)
    described = F.conv2d(padded, filters, stride=stride)
    return described[0].permute(1, 2, 0).contiguous()


def grow(places: Tensor, queries: Tensor, keys: Tensor, slack: Tensor, rng: Generator) -> Tensor:
    """Let a patch continue a neighbour's piece of the painting, at up to `slack` times the cost
    of its own match. This is what carries a whole stroke across, and not just dabs of it."""

    def cost(places: Tensor) -> Tensor:
        return (keys[places[0], places[1]] - queries).square_().sum(-1)

    allowed = slack * cost(places)
    limit = places.new_tensor(keys.shape[:2])[:, None, None]
    # A piece only spreads over pieces of lower rank, so that two cannot swap for ever.
    rank = torch.rand(queries.shape[:2], generator=rng, device="cpu").to(keys.device)
    for jump, axis in product(JUMPS, (0, 1)):
        their_rank = rank.roll(jump, axis)
        offered = places.roll(jump, axis + 1)
        offered[axis] += jump * STRIDE
        inside = ((offered >= 0) & (offered < limit)).all(0)
        good_enough = cost(offered * inside) <= allowed
        take = inside & good_enough & (their_rank > rank)
        places = torch.where(take, offered, places)
        rank = torch.where(take, their_rank, rank)
    return places


def match(image: Tensor, style: Tensor, plain: Tensor, rng: Generator) -> Tensor:
    """For every third pixel, the row and column of a like patch of the painting."""
    candidates = random_places(style, BANK, rng)
    filters = descriptor(patches_at(style, SIDE, candidates))
    keys, grid = describe(style, filters), describe(image, filters, STRIDE)
    bank, queries = keys[candidates[0], candidates[1]], grid.flatten(0, 1)
    # A photo is smoother than a painting, so plain neighbours would be its few smooth patches.
    # Spread the queries like the bank, and give each candidate a start by how far off it lies.
    matrix, offset = transport(queries, bank, QUERY_FLOOR)
    queries = queries.lerp(queries @ matrix + offset, QUERY_SPREAD)
    remoteness = torch.cdist(bank, subsample(queries, REMOTENESS_SAMPLE)).amin(1).square()
    best = nearest(queries, bank, -remoteness)
    places = candidates[:, best].view(2, *grid.shape[:2])
    slack = 1 + COHERENCE * resize(plain, shape_of(places), "bilinear")[0]
    return grow(places, queries.view_as(grid), keys, slack, rng)


def vote(style: Tensor, places: Tensor, target: Tensor, plain: Tensor) -> Tensor:
    """Average the overlapping patches, each counting most at its own centre."""
    offsets = torch.arange(SIDE, device=style.device) - SIDE // 2
    squared_radius = offsets**2 + offsets[:, None] ** 2
    window = (-squared_radius / (2 * WINDOW_SIGMA**2)).exp()
    chosen = patches_at(style, SIDE, places).flatten(0, 1)
    replaced = patches(target, SIDE)[::STRIDE, ::STRIDE].flatten(0, 1)
    tone = (replaced - chosen).mean((2, 3), keepdim=True)
    plain = resize(plain, shape_of(places), "bilinear").view(-1, 1, 1, 1)
    chosen += (TONE_TAKEN + PLAIN_TONE_TAKEN * plain) * tone
    return overlay(chosen, window, shape_of(target), STRIDE)


def match_spectrum(image: Tensor, style: Tensor, rng: Generator) -> Tensor:
    """Make the image as sharp or as soft as the painting."""
    ours = patches_at(image, SPECTRUM_SIDE, random_places(image, SPECTRUM_SAMPLE, rng))
    theirs = patches_at(style, SPECTRUM_SIDE, random_places(style, SPECTRUM_SAMPLE, rng))
    return filter_towards(image, ours, theirs)
