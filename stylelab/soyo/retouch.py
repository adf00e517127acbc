"""Injection once more, on the finished frames and finer than the UNet's tokens can reach.

Queries are patches of a frame; keys and values are patches of a painting. Nothing is learned, and
every step is smooth in its input, so a frame that hardly changes gets hardly different strokes.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.media.pixels import blur, local_mean, shape_of
from stylelab.patches import filter_towards, overlay, patches

SIDE, STRIDE = 7, 4
KEYS, COMPONENTS = 2047, 32
SHARPNESS = 50.0
OWN_TONE = 0.6  # How much of its brightness and hue a patch takes from the frame.


def sampled(image: Tensor, count: int) -> Tensor:
    """About `count` patches. The odd stride does not lock on to a latent grid."""
    stride = int((image[0].numel() / count) ** 0.5) | 1
    return patches(image, SIDE)[::stride, ::stride].flatten(0, 1)


def tone(x: Tensor) -> Tensor:
    return x.mean((-2, -1), keepdim=True)


def shapes(x: Tensor) -> Tensor:
    rows = (x - 0.8 * tone(x)).flatten(1)
    return rows - rows.mean(0)


def restroke(frames: Tensor, painting: Tensor) -> Tensor:
    """Redraw each frame as overlapping patches of the painting, found by attention."""
    bank = sampled(painting, KEYS)
    rows = shapes(bank)
    _, vectors = torch.linalg.eigh((rows.T @ rows).cpu().double())
    basis = vectors[:, -COMPONENTS:].to(bank)
    keys, values = F.normalize(rows @ basis), (bank - OWN_TONE * tone(bank)).flatten(1)
    taper = torch.hann_window(SIDE + 2, periodic=False, device=bank.device)[1:-1]

    def one(frame: Tensor) -> Tensor:
        own = patches(frame, SIDE)[::STRIDE, ::STRIDE].flatten(0, 1)
        queries = SHARPNESS * F.normalize(shapes(own) @ basis)
        found = torch.cat([(q @ keys.T).softmax(1) @ values for q in queries.split(512)])
        found = found.view_as(own) + OWN_TONE * tone(own)
        return overlay(found, taper * taper[:, None], shape_of(frame), STRIDE)

    return torch.stack([one(frame) for frame in frames])


def refilter(frames: Tensor, painting: Tensor) -> Tensor:
    theirs = sampled(painting, 4096)
    return torch.stack([filter_towards(frame, sampled(frame, 4096), theirs) for frame in frames])


def without_grid(frames: Tensor) -> Tensor:
    """Remove what repeats every four pixels: in a flat region, latents and patches both tile."""
    height, width = shape_of(frames)
    padded = F.pad(frames, (0, -width % STRIDE, 0, -height % STRIDE), "replicate")
    detail = (padded - local_mean(padded, 5)).clamp(-0.08, 0.08)  # Real edges must not count.
    repeating = local_mean(F.pixel_unshuffle(detail, STRIDE), 7).unflatten(1, (3, -1))
    grid = (repeating - repeating.mean(2, keepdim=True)).flatten(1, 2)
    return frames - F.pixel_shuffle(grid, STRIDE)[..., :height, :width]


def sharpened(frames: Tensor, weights: Tensor) -> Tensor:
    """Two paintings' strokes are unrelated, so a blend of them is fainter by the length of the
    weights. Half of that is made up, since the detail that came from the source is shared."""
    gain = weights.norm(dim=1)[:, None, None, None] ** -0.5
    return torch.lerp(blur(frames, 4), frames, gain)


def retouch(frames: Tensor, paintings: Sequence[Tensor], weights: Tensor, amount: float) -> Tensor:
    """Add strokes, then restore the colour and contrast that averaging them took away."""
    for step in (restroke, refilter):
        frames = without_grid(frames)
        pairs = zip(weights.T[..., None, None, None], paintings, strict=True)
        frames = frames.lerp(torch.stack([w * step(frames, x) for w, x in pairs]).sum(0), amount)
    return sharpened(frames, weights).clamp(0, 1)
