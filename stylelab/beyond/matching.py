"""Rebuild an image out of a painting's patches: match them, grow the matches, and vote."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from stylelab.beyond.colours import nearest
from stylelab.ops.patches import filter_towards, overlay, patches
from stylelab.ops.resize import resize, shape_of
from stylelab.ops.statistics import some, transport

SIDE, STRIDE = 7, 3
BANK = 3072  # A fixed number of candidates keeps the search linear in the pixels.
COMPONENTS = 24
TONE_WEIGHT = 0.12
COHERENCE = 4.0
SPREAD = 1.2


def random_places(image: Tensor, count: int, rng: Generator) -> Tensor:
    """(2, count) of row and column, drawn on the CPU so that a seed means one thing everywhere."""
    places = [torch.randint(n, (count,), generator=rng, device="cpu") for n in shape_of(image)]
    return torch.stack(places).to(image.device)


def descriptor(bank: Tensor) -> Tensor:
    """Filters that describe a patch in a few numbers, with its shape counting above its tone."""

    def mute_tone(x: Tensor) -> Tensor:
        return x - (1 - TONE_WEIGHT) * x.mean((-2, -1), keepdim=True)

    _, vectors = torch.linalg.eigh(mute_tone(bank).flatten(1).T.cov().cpu().double())
    return mute_tone(vectors.T[-COMPONENTS:].reshape(-1, *bank.shape[1:]).to(bank))


def describe(image: Tensor, filters: Tensor, stride: int = 1) -> Tensor:
    padded = F.pad(image[None], (SIDE // 2,) * 4, mode="replicate")
    described = F.conv2d(
        padded.contiguous(memory_format=torch.channels_last), filters, None, stride
    )
    return described[0].permute(1, 2, 0).contiguous()


def grow(places: Tensor, queries: Tensor, keys: Tensor, slack: Tensor, rng: Generator) -> Tensor:
    """Let a patch continue a neighbour's piece of the painting, at up to `slack` times the cost
    of its own match. This is what carries a whole stroke across, and not just dabs of it."""

    def cost(places: Tensor) -> Tensor:
        return (keys[places[0], places[1]] - queries).square_().sum(-1)

    allowed, limit = slack * cost(places), places.new_tensor(keys.shape[:2])[:, None, None]
    rank = torch.rand(queries.shape[:2], generator=rng, device="cpu").to(keys.device)
    for jump in (1, -1, 2, -2, 3, -3, 1, -1):
        for axis in (0, 1):
            theirs, offered = rank.roll(jump, axis), places.roll(jump, axis + 1)
            offered[axis] += jump * STRIDE
            inside = ((offered >= 0) & (offered < limit)).all(0)
            take = inside & (theirs > rank) & (cost(offered * inside) <= allowed)
            places, rank = offered.where(take, places), theirs.where(take, rank)
    return places


def match(image: Tensor, style: Tensor, plain: Tensor, rng: Generator) -> Tensor:
    """For every third pixel, the row and column of a like patch of the painting."""
    rows, columns = candidates = random_places(style, BANK, rng)
    filters = descriptor(patches(style, SIDE)[rows, columns])
    keys, grid = describe(style, filters), describe(image, filters, STRIDE)
    bank, queries = keys[rows, columns], grid.flatten(0, 1)
    # A photo is smoother than a painting, so plain neighbours would be its few smooth patches.
    # Spread the queries like the bank, and give each candidate a start by how far off it lies.
    matrix, offset = transport(queries, bank, floor=1e-3)
    queries = queries.lerp(queries @ matrix + offset, 0.7)
    remoteness = torch.cdist(bank, some(queries, 769)).amin(1).square()
    places = candidates[:, nearest(queries, bank, -remoteness)].view(2, *grid.shape[:2])
    slack = 1 + COHERENCE * resize(plain, shape_of(places), "bilinear")[0]
    return grow(places, queries.view_as(grid), keys, slack, rng)


def vote(style: Tensor, places: Tensor, target: Tensor, plain: Tensor) -> Tensor:
    """Average the overlapping patches, each counting most at its own centre."""
    offsets = torch.arange(SIDE, device=style.device) - SIDE // 2
    window = (-(offsets**2 + offsets[:, None] ** 2) / (2 * SPREAD**2)).exp()
    chosen = patches(style, SIDE)[places[0], places[1]].flatten(0, 1)
    tone = (patches(target, SIDE)[::STRIDE, ::STRIDE].flatten(0, 1) - chosen).mean(
        (2, 3), keepdim=True
    )
    # Patches take on the photo's tone: in part, but almost wholly in a sky, which would blotch.
    chosen += (0.55 + 0.35 * resize(plain, shape_of(places), "bilinear").view(-1, 1, 1, 1)) * tone
    return overlay(chosen, window, shape_of(target), STRIDE)


def match_spectrum(image: Tensor, style: Tensor, rng: Generator) -> Tensor:
    """Make the image as sharp or as soft as the painting."""
    samples = (patches(x, 13)[*random_places(x, 8192, rng)] for x in (image, style))
    return filter_towards(image, *samples)
